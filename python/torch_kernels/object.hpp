// Python's objects, through its stable ABI. That is declared here, so one build serves every Python from 3.10 on, and
// needs none of their headers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

extern "C" {
struct PyObject;
struct PyThreadState;
struct PyMethodDef {
  const char* name;
  PyObject* (*function)(PyObject* self, PyObject* arguments, PyObject* options);
  int flags;
  const char* doc;
};
extern PyObject _Py_NoneStruct, _Py_NotImplementedStruct;
extern PyObject *PyExc_MemoryError, *PyExc_RuntimeError, *PyExc_ValueError;
void Py_IncRef(PyObject*);
void Py_DecRef(PyObject*);
PyObject* PyCFunction_NewEx(PyMethodDef*, PyObject*, PyObject*);
PyObject* PyDict_GetItemString(PyObject*, const char*);
void PyErr_Fetch(PyObject**, PyObject**, PyObject**);
PyObject* PyErr_Occurred();
void PyErr_Restore(PyObject*, PyObject*, PyObject*);
void PyErr_SetString(PyObject*, const char*);
void PyEval_RestoreThread(PyThreadState*);
PyThreadState* PyEval_SaveThread();
double PyFloat_AsDouble(PyObject*);
long long PyLong_AsLongLong(PyObject*);
PyObject* PyLong_FromLongLong(long long);
PyObject* PyObject_CallFunctionObjArgs(PyObject*, ...);
PyObject* PyObject_CallMethodObjArgs(PyObject*, PyObject*, ...);
PyObject* PyObject_GetAttr(PyObject*, PyObject*);
int PyObject_IsTrue(PyObject*);
int PyObject_RichCompareBool(PyObject*, PyObject*, int);
int PyObject_SetAttrString(PyObject*, const char*, PyObject*);
std::ptrdiff_t PyObject_Size(PyObject*);
PyObject* PySequence_GetItem(PyObject*, std::ptrdiff_t);
PyObject* PyTuple_New(std::ptrdiff_t);
int PyTuple_SetItem(PyObject*, std::ptrdiff_t, PyObject*);
const char* PyUnicode_AsUTF8AndSize(PyObject*, std::ptrdiff_t*);
PyObject* PyUnicode_InternFromString(const char*);
}

namespace ordito::pytorch {

using Integers = std::vector<std::int64_t>;

/// Python's error has been set.
struct Raised {};

[[noreturn]] inline void raise(PyObject* kind, const char* message) {
  PyErr_SetString(kind, message);
  throw Raised{};
}

/// A reference, which is None at first. What Python raises is thrown as `Raised`.
class Object {
 public:
  Object() : Object(borrowed(&_Py_NoneStruct)) {}
  Object(const Object& other) : pointer_(other.pointer_) { Py_IncRef(pointer_); }
  Object(Object&& other) noexcept : pointer_(other.release()) {}
  explicit Object(std::int64_t number) : Object(owned(PyLong_FromLongLong(number))) {}
  explicit Object(const char* text) : Object(owned(PyUnicode_InternFromString(text))) {}
  template <class Item>
  explicit Object(const std::vector<Item>& items) : Object(owned(PyTuple_New(std::ssize(items)))) {
    for (std::ptrdiff_t i = 0; i < std::ssize(items); ++i) PyTuple_SetItem(pointer_, i, Object(items[i]).release());
  }
  ~Object() { Py_DecRef(pointer_); }

  Object& operator=(Object other) noexcept {
    std::swap(pointer_, other.pointer_);
    return *this;
  }

  static Object owned(PyObject* pointer) {
    if (pointer == nullptr) throw Raised{};
    return {pointer, {}};
  }

  static Object borrowed(PyObject* pointer) {
    Py_IncRef(pointer);
    return owned(pointer);
  }

  [[nodiscard]] PyObject* get() const { return pointer_; }
  PyObject* release() { return std::exchange(pointer_, nullptr); }
  [[nodiscard]] bool is(const Object& other) const { return pointer_ == other.pointer_; }
  [[nodiscard]] bool is_none() const { return pointer_ == &_Py_NoneStruct; }
  [[nodiscard]] bool is_true() const { return checked(PyObject_IsTrue(pointer_)) != 0; }
  [[nodiscard]] bool equals(const Object& other) const {
    constexpr int kEqual = 2;
    return checked(PyObject_RichCompareBool(pointer_, other.pointer_, kEqual)) != 0;
  }
  [[nodiscard]] std::int64_t integer() const { return checked(PyLong_AsLongLong(pointer_)); }
  [[nodiscard]] double real() const { return checked(PyFloat_AsDouble(pointer_)); }
  [[nodiscard]] int size() const { return static_cast<int>(checked(PyObject_Size(pointer_))); }

  [[nodiscard]] std::string_view text() const {
    const char* text = PyUnicode_AsUTF8AndSize(pointer_, nullptr);
    if (text == nullptr) throw Raised{};
    return text;
  }

  [[nodiscard]] Integers integers() const {
    Integers all(size());
    for (int i = 0; i < std::ssize(all); ++i) all[i] = item(i).integer();
    return all;
  }

  [[nodiscard]] Object item(int place) const { return owned(PySequence_GetItem(pointer_, place)); }
  [[nodiscard]] Object member(const char* name) const { return owned(PyObject_GetAttr(pointer_, Object(name).get())); }

  template <class... Arguments>
  Object call(const char* method, const Arguments&... arguments) const {
    return owned(PyObject_CallMethodObjArgs(pointer_, Object(method).get(), Object(arguments).get()..., nullptr));
  }

 private:
  struct Taken {};
  Object(PyObject* pointer, Taken /*unused*/) : pointer_(pointer) {}

  template <class Number>
  static Number checked(Number number) {
    if (number == -1 && PyErr_Occurred() != nullptr) throw Raised{};
    return number;
  }

  PyObject* pointer_;
};

/// A call from Python. PyTorch leaves out the arguments at the end that have their defaults.
struct Arguments {
  Object given;
  PyObject* options;

  Object operator[](int place) const { return given.item(place); }
  [[nodiscard]] Object optional(int place) const { return place < given.size() ? given.item(place) : Object(); }
  [[nodiscard]] Object option(const char* name) const {
    PyObject* found = options != nullptr ? PyDict_GetItemString(options, name) : nullptr;
    return found != nullptr ? Object::borrowed(found) : Object();
  }
};

}  // namespace ordito::pytorch
