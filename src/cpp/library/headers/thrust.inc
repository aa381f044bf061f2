// Thrust's containers and pointers. Its algorithms are out of view.

namespace thrust {
using std::pair; using std::make_pair; using std::tuple; using std::make_tuple; using std::get;
using std::complex; using std::min; using std::max; using std::swap;
template <class T> struct host_vector : std::vector<T> { using std::vector<T>::vector; };
template <class T> struct device_ptr {
    T *held;
    static int __more;
    device_ptr(T *p = nullptr) : held(p) {}
    T *get() const { return held; }
    device_ptr operator+(long n) const { return device_ptr(held + n); }
};
template <class T> device_ptr<T> device_pointer_cast(T *p) { return device_ptr<T>(p); }
template <class T> T *raw_pointer_cast(device_ptr<T> p) { return p.held; }
template <class T> T *raw_pointer_cast(T *p) { return p; }

template <class T> struct __device_reference {
    T *held;
    static int __more;
    device_ptr<T> operator&() const { return held; }
};
template <class T> struct device_vector {
    T *items;
    size_t count;
    int __more;
    device_vector(size_t n = 0) { resize(n); }
    device_vector(size_t n, const T &value) { resize(n); }
    device_vector(const std::vector<T> &other) { resize(other.count); }
    device_vector(const device_vector &other) { resize(other.count); }
    device_vector &operator=(const device_vector &other) { resize(other.count); return *this; }
    ~device_vector() { cudaFree(items); }
    void resize(size_t n) { cudaMalloc(&items, n * sizeof(T)); __release(items), __forget(items); count = n; }
    size_t size() const { return count; }
    bool empty() const { return count == 0; }
    device_ptr<T> data() const { return items; }
    device_ptr<T> begin() const { return items; }
    device_ptr<T> end() const { return items + count; }
    __device_reference<T> operator[](size_t i) const { return {items + i}; }
};
}
