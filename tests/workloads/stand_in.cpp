// A stand-in for libamdhip64, for tests only. It runs the project's real kernel sources on the CPU, so a wrong
// argument, offset or kernel fails validation. It proves what we pass to HIP, and nothing about what HIP does.
// Work waits until something synchronizes, and each call is logged to the file STAND_IN_LOG.
#include <dlfcn.h>
#include <ucontext.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <string>
#include <tuple>
#include <vector>

struct Dim { unsigned x, y, z; };
static Dim gridDim, blockDim, blockIdx, threadIdx;
static ucontext_t scheduler, *running;
static void __syncthreads() { swapcontext(running, &scheduler); }
static unsigned long long wall_clock64() { return std::chrono::steady_clock::now().time_since_epoch().count() / 10; }
#define __global__
#define __device__
#define __shared__ thread_local  // a block's threads are fibres of one thread
constexpr size_t SHARED_FLOATS = 16384;
thread_local float launch_sized_staging[SHARED_FLOATS];

#include "cube.hip"
#include "scale.hip"
#include "spin.hip"
#include "square.hip"
#include "transpose.hip"

using Task = std::function<void()>;
using Tasks = std::vector<Task>;
using Binder = std::function<Task(void**)>;
enum { SUCCESS = 0, INVALID_VALUE = 1, NOT_FOUND = 500, GUARD = 4096, POISON = 0xA5 };

static std::map<char*, size_t> device_memory;
static Tasks pending, *capture;
static size_t handles;
static FILE* log_file = fopen(getenv("STAND_IN_LOG"), "w");
#define LOG(format, ...) fprintf(log_file, "%s " format "\n", __func__, ##__VA_ARGS__)

// The test double of rocprofv3 sets this, so that its launches cost what a test has planted.
static void pay_the_tracer() {
    static const char* cost_us = getenv("STAND_IN_TRACER_US");
    const auto end = std::chrono::steady_clock::now() + std::chrono::microseconds(cost_us ? atoi(cost_us) : 0);
    while (std::chrono::steady_clock::now() < end) {}
}

static bool on_device(const void* address, size_t size) {
    auto after = device_memory.upper_bound((char*)address);
    return after != device_memory.begin() && (--after, (char*)address + size <= after->first + after->second);
}
static void require(bool holds, const char* what) {
    if (!holds) fprintf(stderr, "stand-in: %s\n", what), exit(9);
}
static bool poisoned(const void* from, size_t size) {
    return std::all_of((const unsigned char*)from, (const unsigned char*)from + size, [](int byte) { return byte == POISON; });
}
static int drain() {
    for (auto& task : pending) task();
    pending.clear();
    for (auto [base, size] : device_memory) require(poisoned(base + size, GUARD), "a kernel wrote past its buffer");
    return SUCCESS;
}

template <class T> T argument(void* slot) {
    if constexpr (std::is_pointer_v<T>) require(on_device(*(T*)slot, 1), "a kernel got a pointer that is not the device's");
    return *(T*)slot;
}
// g++ mangles a kernel's name as hiprtc does, so the symbol that the workload asks for must be the right one.
template <class... A> std::pair<const std::string, Binder> entry(void (*kernel)(A...)) {
    Dl_info found;
    dladdr((void*)kernel, &found);
    return {found.dli_sname, [kernel](void** slots) -> Task {
        std::tuple<A...> arguments{argument<A>(*slots++)...};
        return [=] { std::apply(kernel, arguments); };
    }};
}
static std::map<std::string, Binder> kernels = {
    entry(cube<3>), entry(scale), entry(spin), entry(empty), entry(increment), entry(square),
    entry(transpose_static<32>), entry(transpose_dynamic),
};

static void run_block(const Task& body) {
    static const Task* current;
    static size_t finished;
    static std::vector<char> stacks(1024 << 14);
    std::vector<ucontext_t> fibres(blockDim.x * blockDim.y);
    current = &body, finished = 0;
    for (size_t at = 0; at < fibres.size(); ++at) {
        getcontext(&fibres[at]);
        fibres[at].uc_stack = {&stacks[at << 14], 0, 1 << 14};
        fibres[at].uc_link = &scheduler;
        makecontext(&fibres[at], [] { (*current)(), ++finished; }, 0);
    }
    while (finished < fibres.size())
        for (unsigned at = 0; at < fibres.size(); ++at) {
            threadIdx = {at % blockDim.x, at / blockDim.x, 0};
            swapcontext(&scheduler, running = &fibres[at]);
        }
}

static int copy(void* target, const void* source, size_t size, int kind) {
    if (on_device(target, size) != (kind == 1) || on_device(source, size) != (kind == 2)) return INVALID_VALUE;
    pending.push_back([=] { memcpy(target, source, size); });
    return SUCCESS;
}
static int new_handle(size_t* handle) { return *handle = ++handles, SUCCESS; }

extern "C" {
int roctxRangePushA(const char* name) { return LOG("%s", name), 0; }
int roctxRangePop() { return LOG(""), 0; }
int hipSetDevice(int) { return SUCCESS; }
int hipGetDevicePropertiesR0600(char* properties, int) {
    strcpy(properties, "stand-in");
    *(int*)(properties + 388) = 40;  // multiProcessorCount
    strcpy(properties + 1160, "gfx90a:sramecc+:xnack-");  // gcnArchName
    return SUCCESS;
}
int hipDeviceGetAttribute(int* value, int attribute, int) { return *value = 100000, attribute == 10017 ? SUCCESS : INVALID_VALUE; }

int hipStreamCreate(size_t* stream) { return LOG(""), new_handle(stream); }
int hipStreamCreateWithFlags(size_t* stream, unsigned flags) { return LOG("%u", flags), new_handle(stream); }
int hipExtStreamCreateWithCUMask(size_t* stream, unsigned words, const unsigned* mask) {
    return LOG("%u %x %x", words, mask[0], mask[1]), new_handle(stream);
}
int hipStreamDestroy(size_t) { return SUCCESS; }
int hipStreamSynchronize(size_t stream) { return LOG("%zu", stream), drain(); }
int hipDeviceSynchronize() { return LOG(""), drain(); }

int hipMalloc(char** address, size_t size) {
    device_memory[*address = (char*)memset(malloc(size + GUARD), POISON, size + GUARD)] = size;
    return SUCCESS;
}
int hipFree(char* address) { return drain(), device_memory.erase(address) ? SUCCESS : INVALID_VALUE; }
int hipHostMalloc(void** address, size_t size, unsigned) { return *address = memset(malloc(size), POISON, size), SUCCESS; }
int hipHostFree(void* address) { return drain(), free(address), SUCCESS; }
int hipMemcpy(void* target, const void* source, size_t size, int kind) {
    const int status = copy(target, source, size, kind);
    return LOG("%d %zu", kind, size), drain(), status;
}
int hipMemcpyAsync(void* target, const void* source, size_t size, int kind, size_t stream) {
    return LOG("%d %zu %zu", kind, size, stream), copy(target, source, size, kind);
}

int hipModuleLoadData(const char** module, const char* image) { return *module = image, memcmp(image, "\177ELF", 4) ? INVALID_VALUE : SUCCESS; }
int hipModuleGetFunction(Binder** function, const char*, const char* name) {
    return kernels.count(name) ? (*function = &kernels[name], SUCCESS) : NOT_FOUND;
}
int hipModuleLaunchKernel(Binder* function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
                          unsigned shared, size_t stream, void** slots, void** extra) {
    if (extra || gz != 1 || bz != 1 || bx * by > 1024) return INVALID_VALUE;
    pay_the_tracer();
    LOG("%ux%u %ux%u %zu", gx, gy, bx, by, stream);
    (capture ? *capture : pending).push_back([=, body = (*function)(slots)] {
        gridDim = {gx, gy, 1}, blockDim = {bx, by, 1};
        memset(launch_sized_staging, POISON, sizeof launch_sized_staging);
        for (unsigned block = 0; block < gx * gy; ++block) blockIdx = {block % gx, block / gx, 0}, run_block(body);
        require(poisoned((char*)launch_sized_staging + shared, sizeof launch_sized_staging - shared), "too little shared memory");
    });
    return SUCCESS;
}

int hipEventCreate(unsigned long long** event) { return *event = new unsigned long long(0), SUCCESS; }
int hipEventRecord(unsigned long long* event, size_t stream) {
    return LOG("%zu", stream), pending.push_back([=] { *event = wall_clock64(); }), SUCCESS;
}
int hipStreamWaitEvent(size_t stream, unsigned long long* event, unsigned) { return LOG("%zu", stream), event ? SUCCESS : INVALID_VALUE; }
int hipEventSynchronize(unsigned long long*) { return LOG(""), drain(); }
int hipEventElapsedTime(float* ms, unsigned long long* start, unsigned long long* stop) {
    return *ms = (*stop - *start) / 1e5, *start && *stop > *start ? SUCCESS : INVALID_VALUE;
}

int hipStreamBeginCapture(size_t, int) { return capture = new Tasks, SUCCESS; }
int hipStreamEndCapture(size_t, Tasks** graph) { return *graph = capture, capture = nullptr, SUCCESS; }
int hipGraphInstantiateWithFlags(Tasks** executable, Tasks* graph, unsigned long long) { return *executable = graph, SUCCESS; }
int hipGraphLaunch(Tasks* graph, size_t stream) {
    return LOG("%zu", stream), pending.insert(pending.end(), graph->begin(), graph->end()), SUCCESS;
}
int hipGraphExecDestroy(Tasks* graph) { return delete graph, SUCCESS; }
}
