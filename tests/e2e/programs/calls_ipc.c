/* System V IPC and POSIX message queues, in an IPC namespace of their own. */
#include <fcntl.h>
#include <sched.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>

#include "waiting.h"

enum {
    NEW_LAYOUT = 0x100, /* IPC_64 */
    NO_ID = -1,
    LAST_COMMAND = 21,
    ROOM = 512,
};

/* Runs each of the commands, up to -1, with one buffer: IPC_SET gets what IPC_STAT gave. */
static void control(long number, long id, const int *commands)
{
    static long buffer[ROOM];
    bool is_semctl = number == SYS_semctl;

    for (; *commands != -1; commands++) {
        if (is_semctl)
            CALL_NUMBER(number, id, 0, *commands, buffer);
        else
            CALL_NUMBER(number, id, *commands, buffer);
    }
}

static void every_command(long number)
{
    for (int command = 0; command <= LAST_COMMAND; command++)
        control(number, NO_ID, (int[]){command, -1});
    control(number, NO_ID, (int[]){IPC_SET | NEW_LAYOUT, 99 | NEW_LAYOUT, NEW_LAYOUT, -1});
}

static void shared_memory(void)
{
    long id = CALL(shmget, IPC_PRIVATE, 5000, IPC_CREAT | 0600);
    struct shmid_ds state;

    EXPECT("shmget(<*>size: 5000, shmflg: IWUSR|IRUSR|CREAT)");
    CALL(shmget, -2, -1, -1);
    CALL(shmget, 0x1234, 0, 0);
    CALL(shmget, 1, 0, SHM_HUGETLB | 21 << 26 | 4);
    CALL(shmget, 1, 0, 0x10000);

    long address = CALL(shmat, id, NULL, SHM_RDONLY);

    EXPECT("shmat(<*>shmflg: RDONLY) = %#lx", address);
    CALL(shmat, NO_ID, 1, -1);
    CALL(shmat, NO_ID, 1, 1);
    CALL(shmctl, id, IPC_STAT, &state);
    EXPECT("shmctl(<*>cmd: IPC_STAT, buf: {shm_perm: {<*>}, shm_segsz: 5000, shm_cpid: %d, <*>})",
           getpid());
    control(SYS_shmctl, id,
            (int[]){IPC_STAT, IPC_SET, SHM_STAT, SHM_STAT_ANY, IPC_INFO, SHM_INFO, -1});
    every_command(SYS_shmctl);
    CALL(shmctl, id, IPC_SET, at_page_end(8));
    CALL(shmdt, address);
    CALL(shmctl, id, IPC_RMID, NULL);
}

static void semaphores(void)
{
    long id = CALL(semget, 0x77, 2, IPC_CREAT | IPC_EXCL | 0640);
    struct sembuf *two = copy_at_page_end((struct sembuf[]){{0, 1, SEM_UNDO}, {1, -1, -1}}, 12);

    CALL(semget, -1, -1, -1);
    CALL(semctl, id, 1, SETVAL, 5);
    EXPECT("semctl(<*>semnum: 1, cmd: SETVAL, arg: 0x5)");
    control(
        SYS_semctl, id,
        (int[]){IPC_STAT, IPC_SET, SEM_STAT, SEM_STAT_ANY, IPC_INFO, SEM_INFO, GETALL, GETVAL, -1});
    every_command(SYS_semctl);
#if BITS == 64
    CALL(semop, id, two, 1);
    EXPECT("semop(<*>tsops: [{sem_num: 0, sem_op: 1, sem_flg: UNDO}], nsops: 1)");
    CALL(semop, NO_ID, two, 3);
    CALL(semop, NO_ID, NULL, -1);
    CALL(semtimedop, id, two, 2, TIME(1, 2));
#else
    CALL(semtimedop_time64, id, two, 2, WIDE_TIME(1, 2));
#endif
    CALL(semctl, id, 0, IPC_RMID, 0);
}

struct message {
    long type;
    char text[40];
};

static void messages(void)
{
    long id = CALL(msgget, IPC_PRIVATE, 0600);
    struct message sent = {7, "hello"}, received;

    CALL(msgget, -1, -1);
    CALL(msgsnd, id, &sent, 5, IPC_NOWAIT);
    EXPECT("msgsnd(<*>msgp: {mtype: 7, mtext: \"hello\"}, msgsz: 5, msgflg: NOWAIT)");
    CALL(msgsnd, id, &sent, 40, 0);
    CALL(msgsnd, id, &sent, 0, 0);
    CALL(msgsnd, NO_ID, copy_at_page_end(&sent, 2 * sizeof(long)), -1, -1);
    CALL(msgsnd, NO_ID, BAD_ADDRESS, 1, 1);
    control(SYS_msgctl, id,
            (int[]){IPC_STAT, IPC_SET, MSG_STAT, MSG_STAT_ANY, IPC_INFO, MSG_INFO, -1});
    every_command(SYS_msgctl);
    CALL(msgrcv, id, &received, 5, -9, MSG_NOERROR);
    EXPECT("msgrcv(<*>msgp: {mtype: 7, mtext: \"hello\"}, msgsz: 5, msgtyp: -9, msgflg: NOERROR)");
    CALL(msgrcv, id, &received, 40, 0, 0);
    CALL(msgrcv, id, &received, 40, 8, IPC_NOWAIT);
    CALL(msgrcv, id, &received, 40, 0, 0);
    EXPECT("msgrcv(<*>msgp: {mtype: 7, mtext: \"\"}, msgsz: 40) = 0");
    CALL(msgctl, id, IPC_RMID, NULL);
}

#if BITS == 32
enum {
    SEMOP = 1,
    SEMGET,
    SEMCTL,
    SEMTIMEDOP,
    MSGSND = 11,
    MSGRCV,
    MSGGET,
    MSGCTL,
    SHMAT = 21,
    SHMDT,
    SHMGET,
    SHMCTL,
    VERSION_1 = 1 << 16,
};

static void multiplexed(void)
{
    struct message sent = {7, "hello"}, received;
    struct sembuf up = {0, 1, 0};
    long buffer[ROOM] = {0}, *pointer = buffer, address;
    int self = getpid();
    long id = CALL(ipc, SEMGET, IPC_PRIVATE, 1, 0600);

    CALL(ipc, SEMOP, id, 1, 0, &up);
    CALL(ipc, SEMTIMEDOP, id, 1, 0, &up, TIME(1, 2));
    CALL(ipc, SEMCTL, id, 0, IPC_STAT | NEW_LAYOUT, &pointer);
    CALL(ipc, SEMCTL, id, 0, SETVAL | NEW_LAYOUT, &(long){5});
    CALL(ipc, SEMCTL, id, 0, IPC_RMID | NEW_LAYOUT, BAD_ADDRESS);
    id = CALL(ipc, MSGGET, IPC_PRIVATE, 0600);
    CALL(ipc, MSGSND, id, 5, 0, &sent);
    EXPECT("ipc(call: MSGSND, args: {<*>msgp: {mtype: 7, mtext: \"hello\"}, msgsz: 5, msgflg: 0})");
    CALL(ipc, MSGSND, id, 5, 0, &sent);
    CALL(ipc, MSGRCV, id, 5, IPC_NOWAIT, ((long[]){(long)&received, 7}));
    EXPECT("ipc(call: MSGRCV, args: {<*>msgp: {mtype: 7, mtext: \"hello\"}, msgsz: 5, msgtyp: 7, "
           "msgflg: NOWAIT}, kludge: {<*>}) = 5");
    CALL(ipc, MSGRCV | VERSION_1, id, 5, IPC_NOWAIT, &received, 7);
    CALL(ipc, MSGCTL, id, IPC_STAT | NEW_LAYOUT, 0, buffer);
    CALL(ipc, MSGCTL, id, IPC_STAT, 0, buffer);
    EXPECT(
        "ipc(call: MSGCTL, args: {<*>buf: {<*>msg_qbytes: 16384, msg_lspid: %d, msg_lrpid: %d}})",
        self, self);
    STRACE_DIFFERS("strace takes the old layout for the new one");
    id = CALL(ipc, SHMGET, IPC_PRIVATE, 5000, 0600);
    CALL(ipc, SHMAT, id, SHM_RDONLY, &address, NULL);
    EXPECT("ipc(call: SHMAT, args: {<*>shmflg: RDONLY, raddr: %#lx})", address);
    CALL(ipc, SHMCTL, id, IPC_STAT | NEW_LAYOUT, 0, buffer);
    CALL(ipc, SHMDT, 0, 0, 0, address);
    CALL(ipc, 99, 1, 2, 3, 4, 5);
    CALL(ipc, 99 | VERSION_1, 1, 2, 3, 4, 5);
}
#endif

static void queues(void)
{
    long attributes[8] = {0, 2, 64}, before[8];
    long fd = CALL(mq_open, "queue", O_RDWR | O_CREAT | O_NONBLOCK, 0600, attributes);
    unsigned priority;
    char text[64];

    EXPECT("mq_open(u_name: \"queue\", oflag: RDWR|CREAT|NONBLOCK, mode: IRUSR|IWUSR, u_attr: "
           "{mq_flags: 0, mq_maxmsg: 2, mq_msgsize: 64, mq_curmsgs: 0}) = %ld<*>",
           fd);
    CALL(mq_open, BAD_ADDRESS, O_RDONLY, 0600, attributes);
    CALL(mq_open, NULL, O_CREAT, -1, ((long[8]){O_NONBLOCK, -1, -1, -1}));
    CALL(mq_timedsend, fd, "hello", 5, 3, TIME(1, 2));
    CALL(mq_timedsend, -1, BAD_ADDRESS, -1, -1, NULL);
    CALL(mq_getsetattr, fd, NULL, before);
    CALL(mq_getsetattr, -1, ((long[8]){-1, 1, 2, 3}), before);
    CALL(mq_getsetattr, -1, ((long[8]){1}), NULL);
    CALL(mq_timedreceive, fd, text, sizeof(text), &priority, TIME(1, 2));
    EXPECT("mq_timedreceive(<*>u_msg_ptr: \"hello\", msg_len: 64, u_msg_prio: 3, <*>) = 5");
    CALL(mq_timedreceive, fd, text, sizeof(text), &priority, TIME(1, 2));
#if BITS == 32
    CALL(mq_timedsend_time64, fd, "hello", 5, 3, WIDE_TIME(1, 2));
    CALL(mq_timedreceive_time64, fd, text, sizeof(text), NULL, WIDE_TIME(1, 2));
#endif
    CALL(mq_notify, fd, &(struct sigevent){.sigev_notify = SIGEV_NONE});
    CALL(mq_notify, fd, NULL);
    CALL(mq_unlink, "queue");
    CALL(mq_unlink, "a name that is longer than the limit for strings");
}

int main(void)
{
    if (unshare(CLONE_NEWIPC) != 0)
        return HARNESS_NEEDS_ROOT;
    begin_calls();
    shared_memory();
    semaphores();
    messages();
#if BITS == 32
    multiplexed();
#endif
    queues();
    return end_calls();
}
