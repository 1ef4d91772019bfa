// The threads that share a batch's rows, or a head's work. The C library starts none.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <mutex>
#include <thread>

#ifndef _WIN32
#include <pthread.h>
#endif

// A helper that is still busy is at its last row, which takes less time than sleeping and waking.
constexpr std::chrono::microseconds SHORT_WAIT(100);

struct Job {
    void (*work)(void *);
    void *data;
    std::atomic<unsigned> helpers;
};

class Pool {
  public:
    void offer(Job &job, unsigned helpers) {
        {
            std::lock_guard<std::mutex> lock(mutex);
            for (; size < helpers; size++)
                std::thread(&Pool::serve, this).detach();
            offers.insert(offers.end(), helpers, &job);
        }
        for (unsigned i = 0; i < helpers; i++)
            offered.notify_one();
    }

    void finish(Job &job) {
        std::unique_lock<std::mutex> lock(mutex);
        offers.erase(std::remove(offers.begin(), offers.end(), &job), offers.end());
        lock.unlock();
        auto deadline = std::chrono::steady_clock::now() + SHORT_WAIT;
        while (job.helpers > 0) {
            if (std::chrono::steady_clock::now() > deadline) {
                lock.lock();
                return left.wait(lock, [&] { return job.helpers == 0; });
            }
        }
    }

  private:
    [[noreturn]] void serve() {
        std::unique_lock<std::mutex> lock(mutex);
        for (;;) {
            offered.wait(lock, [&] { return !offers.empty(); });
            Job &job = *offers.front();
            offers.pop_front();
            job.helpers++;
            lock.unlock();
            job.work(job.data);
            lock.lock();
            job.helpers--; // from here on the job may be gone
            left.notify_all();
        }
    }

    std::mutex mutex;
    std::condition_variable offered, left;
    std::deque<Job *> offers;
    unsigned size = 0;
};

// A pool is never destroyed, since its threads wait on it until the process ends. A forked child
// has none of those threads, and perhaps a locked mutex, so it starts with a new pool.
inline Pool *pool = [] {
#ifndef _WIN32
    pthread_atfork(nullptr, nullptr, [] { pool = new Pool; });
#endif
    return new Pool;
}();

// Runs work() on the calling thread and on up to threads - 1 others, and returns when all
// have finished. A thread that is late does not run it, so `work` must go on until nothing is left.
// `openmp` is the address of a GOMP_parallel, which every OpenMP runtime exports, or 0 for the
// pool.
template <class Work> void run_on_threads(unsigned threads, uintptr_t openmp, Work work) {
    using RunInParallel = void(void (*call)(void *), void *data, unsigned threads, unsigned flags);
    auto call = [](void *data) { (*static_cast<Work *>(data))(); };
    if (openmp)
        return reinterpret_cast<RunInParallel *>(openmp)(call, &work, threads, 0);
    static const unsigned cores = std::max(std::thread::hardware_concurrency(), 1U);
    Job job{call, &work, 0};
    pool->offer(job, std::min(threads, cores) - 1);
    work();
    pool->finish(job);
}
