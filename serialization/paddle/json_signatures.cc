#include "graft/serialization/paddle/json_signatures.h"

#include "graft/dnn/locks.h"

#include <iterator>
#include <sstream>

namespace graft::serialization::paddle {
namespace {

// Each field is a list of words. "new=old" is a name that has changed.
struct Row {
  const char* operators;
  const char* operands;
  const char* results = "Out";
  const char* attributes = "";
};

constexpr Row rows[] = {
    {"abs acos acosh add_n=sum all=reduce_all amax=reduce_amax amin=reduce_amin any=reduce_any "
     "asin asinh assign atan atanh bitwise_not ceil celu channel_shuffle cos cosh elu erf exp "
     "expm1 flatten=flatten_contiguous_range flip floor gelu hardshrink=hard_shrink "
     "hardsigmoid=hard_sigmoid hardswish=hard_swish hardtanh=brelu isfinite=isfinite_v2 "
     "isinf=isinf_v2 isnan=isnan_v2 log log10 log1p log2 log_softmax logical_not logsigmoid "
     "logsumexp maxout meshgrid p_norm pixel_shuffle pixel_unshuffle reciprocal relu relu6 round "
     "rrelu rsqrt selu share_data=assign sigmoid sign silu sin sinh softmax softplus softsign sqrt "
     "square stanh swish tan tanh tanh_shrink thresholded_relu tril triu trunc unbind",
     "X"},
    {"add=elementwise_add subtract=elementwise_sub multiply=elementwise_mul divide=elementwise_div "
     "floor_divide=elementwise_floordiv remainder=elementwise_mod maximum=elementwise_max "
     "minimum=elementwise_min elementwise_pow equal not_equal less_than less_equal greater_than "
     "greater_equal logical_and logical_or logical_xor bitwise_and bitwise_or bitwise_xor bmm dot "
     "expand_as=expand_as_v2",
     "X Y"},
    {"addmm", "Input X Y", "Out", "alpha=Alpha beta=Beta"},
    {"arange=range", "Start End Step"},
    {"argmax=arg_max argmin=arg_min concat cumsum max=reduce_max mean=reduce_mean min=reduce_min "
     "prod=reduce_prod split_with_num=split",
     "X axis"},
    {"argsort", "X", "Out Indices"},
    {"assign_out=assign", "X _"},
    {"assign_value", "_"},
    {"atan2", "X1 X2"},
    {"batch_norm", "X Mean Variance Scale Bias", "Y"},
    {"bicubic_interp=bicubic_interp_v2 bilinear_interp=bilinear_interp_v2 "
     "linear_interp=linear_interp_v2 nearest_interp=nearest_interp_v2 "
     "trilinear_interp=trilinear_interp_v2",
     "X OutSize SizeTensor Scale"},
    {"cast", "X", "Out", "dtype=out_dtype"},
    {"clip", "X min max"},
    {"conv2d conv3d depthwise_conv2d", "Input Filter", "Output"},
    {"conv2d_transpose conv3d_transpose depthwise_conv2d_transpose", "Input Filter output_size",
     "Output"},
    {"dropout", "X Seed dropout_prob", "Out", "mode=dropout_implementation p=dropout_prob"},
    {"einsum", "Operands"},
    {"embedding=lookup_table_v2", "Ids W"},
    {"expand=expand_v2 reshape=reshape2", "X shape"},
    {"eye", "num_rows num_columns"},
    {"full=fill_constant", ""},
    {"full_int_array", ""},
    {"full_like=fill_any_like", "X value"},
    {"full_with_tensor=fill_constant", "value shape"},
    {"gather", "X Index axis"},
    {"gather_nd index_select", "X Index"},
    {"group_norm instance_norm layer_norm", "X Scale Bias", "Y"},
    {"leaky_relu", "X", "Out", "negative_slope=alpha"},
    {"linspace", "Start Stop Num"},
    {"matmul=matmul_v2", "X Y", "Out", "transpose_x=trans_x transpose_y=trans_y"},
    {"max_pool2d_with_index max_pool3d_with_index", "X", "Out Mask", "kernel_size=ksize"},
    {"mish", "X", "Out", "lambda=threshold"},
    {"numel=size shape shape64", "Input"},
    {"one_hot=one_hot_v2", "X depth"},
    {"pad", "X pad_value"},
    {"pad3d", "X paddings", "Out", "pad_value=value"},
    {"pool2d pool3d", "X ksize", "Out", "kernel_size=ksize"},
    {"pow", "X", "Out", "y=factor"},
    {"prelu", "X Alpha"},
    {"rnn", "Input PreState WeightList SequenceLength _", "Out _ State"},
    {"roll", "X shifts"},
    {"scale", "X scale"},
    {"slice strided_slice=slice", "Input starts ends strides"},
    {"softshrink", "X", "Out", "threshold=lambda"},
    {"split", "X sections axis"},
    {"squeeze=squeeze2 unsqueeze=unsqueeze2", "X axes"},
    {"stack unstack", "X", "Y"},
    {"sum=reduce_sum", "X axis", "Out", "dtype=out_dtype"},
    {"take_along_axis", "Input Index", "Result"},
    {"tile", "X repeat_times"},
    {"topk=top_k_v2", "X k", "Out Indices"},
    {"transpose=transpose2", "X", "Out", "perm=axis"},
    {"where", "Condition X Y"},
};

Names words_of(const char* text) {
  std::istringstream stream(text);
  return {std::istream_iterator<std::string>(stream), {}};
}

ByName<std::string> renamings(const char* text) {
  ByName<std::string> names;
  for (const std::string& word : words_of(text)) {
    const size_t sign = word.find('=');
    names[word.substr(0, sign)] = sign == std::string::npos ? word : word.substr(sign + 1);
  }
  return names;
}

}  // namespace

const JsonSignature* find_json_signature(std::string_view name) {
  const dnn::ForkBarrier barrier;
  static const ByName<JsonSignature> signatures = [] {
    ByName<JsonSignature> all;
    for (const Row& row : rows) {
      JsonSignature signature{"", words_of(row.operands), words_of(row.results),
                              renamings(row.attributes)};
      for (const auto& [spelling, type] : renamings(row.operators)) {
        signature.type = type;
        all[spelling] = signature;
      }
    }
    return all;
  }();
  const auto found = signatures.find(name);
  return found == signatures.end() ? nullptr : &found->second;
}

}  // namespace graft::serialization::paddle
