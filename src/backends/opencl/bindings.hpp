// Khronos' C++ bindings for OpenCL 1.2, over a loader that is opened when it is first needed.
#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_ENABLE_EXCEPTIONS
#include <CL/opencl.h>

#include "backends/loading.hpp"

namespace nearmost::opencl {

/// Null if there is none.
inline void* loader() {
  static void* const opened = dlopen("libOpenCL.so.1", RTLD_NOW);
  return opened;
}

}  // namespace nearmost::opencl

// Every function that the bindings call for nearmost. One that is missing here fails to link.
#define NEARMOST_CL(name) NEARMOST_FUNCTION_OF(nearmost::opencl::loader, name)
#define clBuildProgram NEARMOST_CL(clBuildProgram)
#define clCreateBuffer NEARMOST_CL(clCreateBuffer)
#define clCreateCommandQueue NEARMOST_CL(clCreateCommandQueue)
#define clCreateContext NEARMOST_CL(clCreateContext)
#define clCreateKernel NEARMOST_CL(clCreateKernel)
#define clCreateProgramWithSource NEARMOST_CL(clCreateProgramWithSource)
#define clEnqueueMarkerWithWaitList NEARMOST_CL(clEnqueueMarkerWithWaitList)
#define clEnqueueMigrateMemObjects NEARMOST_CL(clEnqueueMigrateMemObjects)
#define clEnqueueNDRangeKernel NEARMOST_CL(clEnqueueNDRangeKernel)
#define clEnqueueReadBuffer NEARMOST_CL(clEnqueueReadBuffer)
#define clEnqueueWriteBuffer NEARMOST_CL(clEnqueueWriteBuffer)
#define clFinish NEARMOST_CL(clFinish)
#define clFlush NEARMOST_CL(clFlush)
#define clGetDeviceIDs NEARMOST_CL(clGetDeviceIDs)
#define clGetDeviceInfo NEARMOST_CL(clGetDeviceInfo)
#define clGetEventInfo NEARMOST_CL(clGetEventInfo)
#define clGetEventProfilingInfo NEARMOST_CL(clGetEventProfilingInfo)
#define clGetKernelArgInfo NEARMOST_CL(clGetKernelArgInfo)
#define clGetKernelInfo NEARMOST_CL(clGetKernelInfo)
#define clGetKernelWorkGroupInfo NEARMOST_CL(clGetKernelWorkGroupInfo)
#define clGetPlatformIDs NEARMOST_CL(clGetPlatformIDs)
#define clGetPlatformInfo NEARMOST_CL(clGetPlatformInfo)
#define clGetProgramBuildInfo NEARMOST_CL(clGetProgramBuildInfo)
#define clGetProgramInfo NEARMOST_CL(clGetProgramInfo)
#define clReleaseCommandQueue NEARMOST_CL(clReleaseCommandQueue)
#define clReleaseContext NEARMOST_CL(clReleaseContext)
#define clReleaseDevice NEARMOST_CL(clReleaseDevice)
#define clReleaseEvent NEARMOST_CL(clReleaseEvent)
#define clReleaseKernel NEARMOST_CL(clReleaseKernel)
#define clReleaseMemObject NEARMOST_CL(clReleaseMemObject)
#define clReleaseProgram NEARMOST_CL(clReleaseProgram)
#define clRetainCommandQueue NEARMOST_CL(clRetainCommandQueue)
#define clRetainContext NEARMOST_CL(clRetainContext)
#define clRetainDevice NEARMOST_CL(clRetainDevice)
#define clRetainEvent NEARMOST_CL(clRetainEvent)
#define clRetainKernel NEARMOST_CL(clRetainKernel)
#define clRetainMemObject NEARMOST_CL(clRetainMemObject)
#define clRetainProgram NEARMOST_CL(clRetainProgram)
#define clSetKernelArg NEARMOST_CL(clSetKernelArg)
#define clWaitForEvents NEARMOST_CL(clWaitForEvents)

#include <CL/opencl.hpp>

#include "backends/memory_pool.hpp"

namespace nearmost::opencl {

inline bool is_out_of_memory(const cl::Error& error) {
  return error.err() == CL_MEM_OBJECT_ALLOCATION_FAILURE || error.err() == CL_OUT_OF_HOST_MEMORY;
}

/// Turns the bindings' exceptions into nearmost's.
template <class Action>
auto checked(Action action) {
  try {
    return action();
  } catch (const cl::Error& error) {
    const std::string text = message("OpenCL failed: ", error.what(), " gave error ", error.err());
    if (is_out_of_memory(error)) throw OutOfMemory(text + ", being out of memory");
    throw DeviceError(text);
  }
}

}  // namespace nearmost::opencl
