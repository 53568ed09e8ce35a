/* CPU convolution and pooling kernels. This header includes all of the core library. */
#ifndef CONVPOOL_CONVPOOL_H
#define CONVPOOL_CONVPOOL_H

#include <convpool/conv.h>
#include <convpool/graph.h>
#include <convpool/mindspore.h>
#include <convpool/onnx.h>
#include <convpool/pool.h>
#include <convpool/reference.h>
#include <convpool/tensorflow.h>

#endif
