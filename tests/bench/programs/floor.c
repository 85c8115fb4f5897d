/* floor NAME COMMAND...: runs a command under the empty programs that have NAME in their name. */
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "floor.skel.h"

int main(int argc, char **argv)
{
    struct floor *floor = argc > 2 ? floor__open() : NULL;
    struct bpf_program *program;
    int status = 1;

    if (!floor)
        return 2;
    bpf_object__for_each_program(program, floor->obj)
        bpf_program__set_autoload(program, strstr(bpf_program__name(program), argv[1]) != NULL);
    if (floor__load(floor) == 0 && floor__attach(floor) == 0) {
        if (fork() == 0) {
            execvp(argv[2], argv + 2);
            _exit(127);
        }
        wait(&status);
    }
    floor__destroy(floor);
    return status != 0;
}
