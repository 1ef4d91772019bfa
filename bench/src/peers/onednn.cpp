// oneDNN's softmax, on one thread.
#include <oneapi/dnnl/dnnl.hpp>

#include <string>

extern "C" {
#include "peers.h"
void omp_set_num_threads(int count);
}

namespace {

struct Softmax {
    dnnl::engine cpu{dnnl::engine::kind::cpu, 0};
    dnnl::stream stream{cpu};
    dnnl::softmax_forward primitive;
    std::unordered_map<int, dnnl::memory> arguments;
};

bool supports(const task *what) { return is_plain(what, THE_SOFTMAX); }

void open(job *work) {
    auto *self = new Softmax;
    dnnl::memory::desc row({1, static_cast<int64_t>(work->rows->length)},
                           dnnl::memory::data_type::f32, dnnl::memory::format_tag::ab);
    self->primitive = dnnl::softmax_forward(
        dnnl::softmax_forward::primitive_desc(self->cpu, dnnl::prop_kind::forward_inference,
                                              dnnl::algorithm::softmax_accurate, row, row, 1));
    self->arguments = {{DNNL_ARG_SRC, {row, self->cpu, nullptr}},
                       {DNNL_ARG_DST, {row, self->cpu, work->values}}};
    work->state = self;
}

void prepare(job *work) {
    auto *self = static_cast<Softmax *>(work->state);
    self->arguments[DNNL_ARG_SRC].set_data_handle(const_cast<void *>(work->row.logits));
}

void run(job *work) {
    auto *self = static_cast<Softmax *>(work->state);
    self->primitive.execute(self->stream, self->arguments);
    self->stream.wait();
}

void close(job *work) { delete static_cast<Softmax *>(work->state); }

void start(peer *self, tokpick_isa isa) {
    omp_set_num_threads(1);
    if (isa == TOKPICK_ISA_AVX2)
        dnnl::set_max_cpu_isa(dnnl::cpu_isa::avx2);
    static const std::string version =
        std::to_string(dnnl::version()->major) + "." + std::to_string(dnnl::version()->minor);
    self->version = version.c_str();
}

AT_START void add() {
    peer *onednn = peer_add("onednn", supports, {open, prepare, run, close});
    onednn->needs_vectors = true;
    onednn->start = start;
}

} // namespace
