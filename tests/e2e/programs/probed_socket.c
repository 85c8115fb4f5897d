/*
 * Sends 1234 bytes from a TCP socket whose buffer has a known size, and asks for a missing file.
 * It is also the ./app of the man pages' examples.
 */
#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

struct token {
    char *text;
};

/* The examples probe its line 4. */
__attribute__((noinline)) int parse(const struct token *token)
{
    size_t len = strlen(token->text);

    return access(token->text, F_OK) == 0 && token->text[len - 1] != '/';
}

int main(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr *generic = (struct sockaddr *)&address;
    socklen_t length = sizeof(address);
    int server = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
    int buffer = 30000;
    char bytes[1234] = {0}, path[] = "/weft/probe/marker";

    if (bind(server, generic, length) || listen(server, 1) ||
        getsockname(server, generic, &length) || connect(client, generic, length) ||
        setsockopt(client, SOL_SOCKET, SO_SNDBUF, &buffer, sizeof(buffer)))
        return 1;
    return send(client, bytes, sizeof(bytes), 0) < 0 || parse(&(struct token){path});
}
