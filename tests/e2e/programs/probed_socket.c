/* Sends 1234 bytes from a TCP socket whose buffer has a known size, and asks for a missing file. */
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

int main(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr *generic = (struct sockaddr *)&address;
    socklen_t length = sizeof(address);
    int server = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
    int buffer = 30000;
    char bytes[1234] = {0};

    if (bind(server, generic, length) || listen(server, 1) ||
        getsockname(server, generic, &length) || connect(client, generic, length) ||
        setsockopt(client, SOL_SOCKET, SO_SNDBUF, &buffer, sizeof(buffer)))
        return 1;
    return send(client, bytes, sizeof(bytes), 0) < 0 || access("/weft/probe/marker", F_OK) == 0;
}
