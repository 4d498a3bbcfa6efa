// Hands the kernels to Python.
#include <array>
#include <exception>

#include "kernels.hpp"
#include "tensor.hpp"

namespace ordito::pytorch {
namespace {

const Object* module = nullptr;  // Never destroyed: Python may be gone before static destructors run.

template <class Work>
PyObject* result_of(const Work& work) {
  try {
    return work().release();
  } catch (const Raised&) {
    return nullptr;
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
    return nullptr;
  }
}

template <Object (*kFunction)(const Arguments&)>
PyMethodDef function(const char* name) {
  constexpr int kTakesTupleAndDictionary = 3;
  const auto from_python = [](PyObject* /*self*/, PyObject* given, PyObject* options) {
    return result_of([&] { return kFunction({Object::borrowed(given), options}); });
  };
  return {name, from_python, kTakesTupleAndDictionary, nullptr};
}

}  // namespace

const Object& helpers() { return *module; }

/// Sets the functions as members of `into`. It needs the GIL.
extern "C" ORDITO_API PyObject* ordito_give_kernels(PyObject* into, PyObject* helpers) {
  static std::array functions{function<scatter_into>("scatter_into"),
                              function<sum_into>("sum_into"),
                              function<add_rows>("add_rows"),
                              function<index_add>("index_add"),
                              function<scatter_add>("scatter_add"),
                              function<index_put>("index_put"),
                              function<pad_backward>("pad_backward"),
                              function<grid_backward>("grid_backward"),
                              function<upsample_backward>("upsample_backward"),
                              function<adaptive_backward>("adaptive_backward"),
                              function<mean_pool_backward>("mean_pool_backward"),
                              function<max_pool_backward>("max_pool_backward")};
  return result_of([&] {
    module = new Object(Object::borrowed(helpers));
    for (PyMethodDef& each : functions) {
      const Object made = Object::owned(PyCFunction_NewEx(&each, nullptr, nullptr));
      if (PyObject_SetAttrString(into, each.name, made.get()) != 0) throw Raised{};
    }
    return Object();
  });
}

}  // namespace ordito::pytorch
