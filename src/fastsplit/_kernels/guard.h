/* Touching a mapped page past the end of a truncated file raises SIGBUS. This turns it into a return value. */
#ifndef FASTSPLIT_GUARD_H
#define FASTSPLIT_GUARD_H

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>

static pthread_key_t fs_guard_key; /* The sigjmp_buf of this thread's guarded call, if it is in one. */
static struct sigaction fs_displaced;
static volatile sig_atomic_t fs_passed_on;

static void fs_on_sigbus(int number, siginfo_t *info, void *context) {
    sigjmp_buf *guard = pthread_getspecific(fs_guard_key);
    if (guard) siglongjmp(*guard, 1);
    /* Not ours. The displaced handler gets one try, since it may well pass the signal back. */
    if (fs_passed_on++) signal(number, SIG_DFL);
    else sigaction(number, &fs_displaced, NULL);
    if (info->si_code <= 0) raise(number); /* A real fault recurs by itself on return. */
}

/* Other libraries, faulthandler among them, replace the handler at any time, so call this before
 * each guarded call. Calls must not overlap: hold the GIL. */
static inline void fs_guard_install(void) {
    struct sigaction current, ours = {.sa_sigaction = fs_on_sigbus, .sa_flags = SA_SIGINFO | SA_NODEFER};
    sigaction(SIGBUS, NULL, &current);
    if (current.sa_sigaction == fs_on_sigbus) return;
    fs_passed_on = 0;
    sigemptyset(&ours.sa_mask);
    sigaction(SIGBUS, &ours, &fs_displaced);
}

/* Run `work`, which may be abandoned at any read of a map and so must hold no lock. Returns 1 if it was. */
static int fs_guarded(void (*work)(void *), void *argument) {
    sigjmp_buf guard;
    int faulted = 1;
    if (sigsetjmp(guard, 0) == 0) {
        pthread_setspecific(fs_guard_key, &guard);
        work(argument);
        faulted = 0;
    }
    pthread_setspecific(fs_guard_key, NULL);
    return faulted;
}

static inline int fs_guard_init(void) { return pthread_key_create(&fs_guard_key, NULL); }

#endif
