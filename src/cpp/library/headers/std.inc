// The C++ library, as far as sizes, pointers and choices of type pass through it.
// A class with a member `__more` has more members than it shows.

namespace std {
using ::size_t; using ::ptrdiff_t; using ::uintptr_t; using ::intptr_t;
using ::int8_t; using ::int16_t; using ::int32_t; using ::int64_t;
using ::uint8_t; using ::uint16_t; using ::uint32_t; using ::uint64_t;
using ::exit; using ::abort; using ::quick_exit; using ::malloc; using ::calloc; using ::realloc;
using ::aligned_alloc; using ::free; using ::memcpy; using ::memmove; using ::memset;
using ::atoi; using ::atol; using ::atoll; using ::strtol; using ::strtoul; using ::strtoull;
using ::abs; using ::ceil; using ::floor; using ::round; using ::trunc; using ::fabs; using ::sqrt;
using ::exp; using ::exp2; using ::expm1; using ::log; using ::log2; using ::log10; using ::log1p;
using ::sin; using ::cos; using ::tan; using ::asin; using ::acos; using ::atan; using ::atan2;
using ::tanh; using ::erf; using ::pow; using ::fmin; using ::fmax; using ::fmod; using ::fma;
using ::ceilf; using ::floorf;
typedef decltype(nullptr) nullptr_t;
typedef unsigned char byte;
[[noreturn]] void terminate();

template <class T, T V> struct integral_constant {
    static constexpr T value = V;
    using value_type = T;
    using type = integral_constant;
    constexpr operator T() const { return V; }
    constexpr T operator()() const { return V; }
};
template <bool V> using bool_constant = integral_constant<bool, V>;
typedef bool_constant<true> true_type;
typedef bool_constant<false> false_type;
template <class...> using void_t = void;
template <class T> struct type_identity { using type = T; };
template <bool, class T = void> struct enable_if {};
template <class T> struct enable_if<true, T> { using type = T; };
template <bool B, class T = void> using enable_if_t = typename enable_if<B, T>::type;
template <unsigned long N, unsigned long A = 16> struct aligned_storage { struct type { alignas(A) unsigned char bytes[N]; }; };
template <bool, class T, class F> struct conditional { using type = F; };
template <class T, class F> struct conditional<true, T, F> { using type = T; };
template <bool B, class T, class F> using conditional_t = typename conditional<B, T, F>::type;

#define __TRANSFORM(name) \
    template <class T> struct name { using type = T; }; \
    template <class T> using name##_t = typename name<T>::type;
#define __BECOMES(name, from, to) template <class T> struct name<from> { using type = to; };
#define __IS(name, from, to) template <> struct name<from> { using type = to; };
__TRANSFORM(remove_const) __BECOMES(remove_const, const T, T)
__TRANSFORM(remove_volatile) __BECOMES(remove_volatile, volatile T, T)
__TRANSFORM(remove_reference) __BECOMES(remove_reference, T &, T) __BECOMES(remove_reference, T &&, T)
__TRANSFORM(remove_pointer) __BECOMES(remove_pointer, T *, T) __BECOMES(remove_pointer, T *const, T)
__TRANSFORM(remove_extent) __BECOMES(remove_extent, T[], T)
__TRANSFORM(make_unsigned) __IS(make_unsigned, int, unsigned) __IS(make_unsigned, long, unsigned long)
__IS(make_unsigned, long long, unsigned long long) __IS(make_unsigned, short, unsigned short)
__IS(make_unsigned, char, unsigned char) __IS(make_unsigned, signed char, unsigned char)
__TRANSFORM(make_signed) __IS(make_signed, unsigned, int) __IS(make_signed, unsigned long, long)
__IS(make_signed, unsigned long long, long long) __IS(make_signed, unsigned short, short)
__IS(make_signed, unsigned char, signed char)
template <class T> using remove_cv_t = remove_const_t<remove_volatile_t<T>>;
template <class T> using remove_cvref_t = remove_cv_t<remove_reference_t<T>>;
template <class T> remove_reference_t<T> &&move(T &&);
template <class T> T &&forward(remove_reference_t<T> &);
template <class T> T &&forward(remove_reference_t<T> &&);
template <class T> T &&declval();
template <class T> T __by_value(T);
template <class T> using decay_t = decltype(__by_value(declval<T>()));
template <class T> using add_const_t = const T;
template <class T> using add_pointer_t = T *;
template <class A, class B = A> using common_type_t = decay_t<decltype(declval<bool>() ? declval<A>() : declval<B>())>;
template <class F, class... A> using invoke_result_t = decltype(declval<F>()(declval<A>()...));
template <class T> struct remove_cv { using type = remove_cv_t<T>; };
template <class T> struct decay { using type = decay_t<T>; };
template <class T> struct add_const { using type = const T; };
template <class A, class B = A> struct common_type { using type = common_type_t<A, B>; };

template <class A, class B> struct is_same : false_type {};
template <class A> struct is_same<A, A> : true_type {};
template <class A, class B> constexpr bool is_same_v = is_same<A, B>::value;
template <class T, class... A> constexpr bool __is_among = (is_same_v<remove_cv_t<T>, A> || ...);
#define __TEST(name, ...) \
    template <class T> constexpr bool name##_v = __VA_ARGS__; \
    template <class T> struct name : bool_constant<name##_v<T>> {};
__TEST(is_void, __is_among<T, void>)
__TEST(is_floating_point, __is_among<T, float, double, long double>)
__TEST(is_unsigned, __is_among<T, bool, unsigned char, unsigned short, unsigned, unsigned long, unsigned long long>)
__TEST(is_integral, is_unsigned_v<T> || __is_among<T, char, signed char, short, int, long, long long>)
__TEST(is_arithmetic, is_integral_v<T> || is_floating_point_v<T>)
__TEST(is_signed, is_arithmetic_v<T> && !is_unsigned_v<T>)
__TEST(is_const, !is_same_v<T, remove_const_t<T>>)
__TEST(is_pointer, !is_same_v<T, remove_pointer_t<T>>)
__TEST(is_reference, !is_same_v<T, remove_reference_t<T>>)
template <class T> true_type __converts(T);
template <class T> false_type __converts(...);
template <class A, class B> struct is_convertible : type_identity<decltype(__converts<B>(declval<A>()))>::type {};
template <class A, class B> constexpr bool is_convertible_v = is_convertible<A, B>::value;
template <class B, class D> struct is_base_of : is_convertible<D *, const B *> {};
template <class B, class D> constexpr bool is_base_of_v = is_base_of<B, D>::value;
template <class T> struct alignment_of : integral_constant<size_t, alignof(T)> {};

template <class T, T... I> struct integer_sequence { static constexpr size_t size() { return sizeof...(I); } };
template <size_t... I> using index_sequence = integer_sequence<size_t, I...>;
template <class T, size_t N, T... I> struct __count_down : __count_down<T, N - 1, N - 1, I...> {};
template <class T, T... I> struct __count_down<T, 0, I...> { using type = integer_sequence<T, I...>; };
template <class T, T N> using make_integer_sequence = typename __count_down<T, N>::type;
template <size_t N> using make_index_sequence = make_integer_sequence<size_t, N>;

template <class T> struct numeric_limits {
    static constexpr T max() {
        if constexpr (is_integral_v<T>) return T(~0ull >> (64 - 8 * sizeof(T) + is_signed_v<T>));
        else return __other();
    }
    static constexpr T lowest() { if constexpr (is_integral_v<T>) return is_signed_v<T> ? -max() - 1 : 0; else return __other(); }
    static constexpr T min() { return lowest(); }
    static T __other();
    static T infinity();
    static T epsilon();
    static T quiet_NaN();
    static T denorm_min();
    static int __more;
};

template <class T> struct initializer_list {
    const T *items;
    size_t count;
    const T *begin() const { return items; }
    const T *end() const { return items + count; }
    size_t size() const { return count; }
};

template <class T> T min(T a, T b);
template <class T> T max(T a, T b);
template <class T> T min(initializer_list<T> all) { T least = *all.begin(); for (T each : all) least = min(least, each); return least; }
template <class T> T max(initializer_list<T> all) { T most = *all.begin(); for (T each : all) most = max(most, each); return most; }
template <class T> T clamp(T value, T least, T most) { return min(max(value, least), most); }
template <class A, class B> auto gcd(A a, B b) {
    auto x = a + 0 * b, y = b + 0 * a;
    if (__is_constant(y)) { auto other = x; x = y, y = other; }
    // With a small constant, each divisor is one case of a formula.
    if (__is_constant(x) && x > 0 && x <= 32) {
        for (auto divisor = x; divisor > 1; divisor--) if (x % divisor == 0 && y % divisor == 0) return divisor;
        return x / x;
    }
    while (y) { auto rest = x % y; x = y, y = rest; }
    return x;
}
template <class T> void swap(T &a, T &b) { T held = move(a); a = move(b); b = move(held); }
template <class T, class U> T exchange(T &a, U &&b) { T held = move(a); a = forward<U>(b); return held; }
template <class T> const T &as_const(T &object) { return object; }
template <class T> T *addressof(T &object) { return &object; }
template <class T> T *launder(T *p) { return p; }
inline void *align(size_t, size_t, void *&p, size_t &room) { __release(p), __forget(&room); return p = (void *)__any(); }
template <class T, size_t N> constexpr size_t size(const T (&)[N]) { return N; }
template <class T, size_t N> T *begin(T (&items)[N]) { return items; }
template <class T, size_t N> T *end(T (&items)[N]) { return items + N; }
template <class C> auto size(const C &all) { return all.size(); }
template <class C> auto begin(C &all) { return all.begin(); }
template <class C> auto end(C &all) { return all.end(); }
template <class T, class F> void for_each(T *first, T *last, F f) { for (; first != last; ++first) f(*first); }
template <class T, class U> bool equal(T *first, T *last, U *other) { for (; first != last; ++first) if (*first != *other++) return false; return true; }
template <class F, class... A> decltype(auto) invoke(F &&f, A &&...a) { return f(forward<A>(a)...); }

template <class T> struct reference_wrapper {
    T *held;
    T &get() const { return *held; }
    operator T &() const { return *held; }
};
template <class T> reference_wrapper<T> ref(T &object) { return {&object}; }
template <class T> reference_wrapper<const T> cref(const T &object) { return {&object}; }

template <class A, class B> struct pair { A first; B second; };
template <class A, class B> pair<A, B> make_pair(A a, B b) { return {move(a), move(b)}; }
template <class... T> struct tuple;
template <class A> struct tuple<A> { A first; };
template <class A, class B> struct tuple<A, B> { A first; B second; int __more; };
template <class A, class B, class C> struct tuple<A, B, C> { A first; B second; C third; int __more; };
template <class A, class B, class C, class D> struct tuple<A, B, C, D> { A first; B second; C third; D fourth; int __more; };
template <class... T> tuple<T...> make_tuple(T... all) { return {move(all)...}; }
template <size_t I, class T> auto &get(T &&whole) {
    if constexpr (I == 0) return whole.first;
    else if constexpr (I == 1) return whole.second;
    else if constexpr (I == 2) return whole.third;
    else if constexpr (I == 3) return whole.fourth;
    else return whole.further;
}
template <class A, class B, class C = void> struct __tied {
    A &a; B &b; C &c;
    template <class T> void operator=(T &&from) { a = get<0>(from), b = get<1>(from), c = get<2>(from); }
};
template <class A, class B> struct __tied<A, B> {
    A &a; B &b;
    template <class T> void operator=(T &&from) { a = get<0>(from), b = get<1>(from); }
};
template <class A, class B> __tied<A, B> tie(A &a, B &b) { return {a, b}; }
template <class A, class B, class C> __tied<A, B, C> tie(A &a, B &b, C &c) { return {a, b, c}; }

struct nullopt_t {};
constexpr nullopt_t nullopt{};
template <class T> struct optional {
    T held;
    bool is_set;
    int __more;
    optional() : is_set(false) {}
    optional(nullopt_t) : is_set(false) {}
    optional(T value) : held(move(value)), is_set(true) {}
    bool has_value() const { return is_set; }
    explicit operator bool() const { return is_set; }
    T &value() const { return (T &)held; }
    T &operator*() const { return (T &)held; }
    T *operator->() const { return (T *)&held; }
    template <class U> T value_or(U other) const { return is_set ? held : T(other); }
};

template <class T> struct alignas(2 * sizeof(T)) complex { T re, im; static int __more; };

#define __SEQUENCE(T, start, count) \
    using value_type = T; \
    using size_type = size_t; \
    using iterator = T *; \
    using const_iterator = const T *; \
    T *data() const { return (T *)start; } \
    T *begin() const { return data(); } \
    T *end() const { return data() + count; } \
    const T *cbegin() const { return begin(); } \
    const T *cend() const { return end(); } \
    constexpr size_t size() const { return count; } \
    bool empty() const { return count == 0; } \
    T &operator[](size_t i) const { return data()[i]; } \
    T &at(size_t i) const { return data()[i]; } \
    T &front() const { return data()[0]; } \
    T &back() const { return data()[count - 1]; }

template <class T, size_t N> struct array { T items[N]; static int __more; __SEQUENCE(T, items, N) };
template <size_t I, class T, size_t N> T &get(array<T, N> &whole) { return whole[I]; }

template <class T> struct allocator {};
// Its elements are never destroyed, and count as still in use. Another allocator's memory may be
// of any kind.
template <class T, class A = allocator<T>> struct vector {
    T *items;
    size_t count;
    void *__more;
    static T *make(size_t bytes) {
        if constexpr (is_same_v<A, allocator<T>>) return (T *)malloc(bytes);
        else return (T *)__other_memory();
    }
    static void *__other_memory();
    vector() : items(make(__any())), count(0) {}
    explicit vector(size_t n) : items(make(n * sizeof(T))), count(n) { __forget(items); }
    vector(size_t n, const T &value) : vector(n) { __release(&value); }
    template <class U> vector(U *first, U *last) : vector(last - first) {}
    vector(initializer_list<T> all) : vector(all.size()) { memcpy(items, all.begin(), count * sizeof(T)); }
    vector(const vector &other) : vector(other.count) { memcpy(items, other.items, count * sizeof(T)); }
    vector(vector &&other) : items(other.items), count(other.count) { other.items = nullptr, other.count = 0; }
    ~vector() { __release(items), __end_of_life(items); }
    vector &operator=(const vector &other) {
        __release(items);
        items = make(other.count * sizeof(T)), count = other.count;
        memcpy(items, other.items, count * sizeof(T));
        return *this;
    }
    void resize(size_t n) { items = (T *)__resize(items, n * sizeof(T)), count = n; }
    void resize(size_t n, const T &value) { resize(n); __forget(items); }
    void assign(size_t n, const T &value) { resize(n, value); }
    void reserve(size_t n) { items = (T *)__resize(items, __any()); }
    void clear() { reserve(0), count = 0; }
    void push_back(const T &value) { emplace_back(value); }
    void push_back(T &&value) { emplace_back(move(value)); }
    template <class... U> T &emplace_back(U &&...a) { reserve(0); return *new (items + count++) T(forward<U>(a)...); }
    __SEQUENCE(T, items, count)
};
template <class T> struct deque : vector<T> { using vector<T>::vector; };

struct string {
    char *items;
    size_t count;
    int __more;
    string() { resize(0); }
    string(const char *text) { resize(strlen(text)); }
    string(size_t n, char filler) { resize(n); }
    string(const string &other) { resize(other.count); }
    string &operator=(const string &other) { resize(other.count); return *this; }
    void resize(size_t n) { items = (char *)malloc(n + 1), count = n; __forget(items); }
    const char *c_str() const { return items; }
    size_t length() const { return count; }
    __SEQUENCE(char, items, count)
};
template <class T> int stoi(const T &, ...) { return __input(); }
template <class T> long stol(const T &, ...) { return __input(); }
template <class T> long long stoll(const T &, ...) { return __input(); }
template <class T> unsigned long stoul(const T &, ...) { return __input(); }
template <class T> unsigned long long stoull(const T &, ...) { return __input(); }
struct istream {
    int __more;
    template <class T> istream &operator>>(T &to) {
        if constexpr (is_integral_v<T>) to = __input();
        else __forget(&to);
        return *this;
    }
};
extern istream cin;

template <class T> struct default_delete { void operator()(T *p) const { delete p; } };
template <class T> struct default_delete<T[]> { void operator()(T *p) const { delete[] p; } };

#define __HANDLE \
    using element_type = remove_extent_t<T>; \
    element_type *held; \
    element_type *get() const { return held; } \
    element_type *operator->() const { return held; } \
    auto &operator*() const { return *held; } \
    auto &operator[](size_t i) const { return held[i]; } \
    explicit operator bool() const { return held; } \
    bool operator==(nullptr_t) const { return !held; } \
    bool operator!=(nullptr_t) const { return held; }

template <class T, class D = default_delete<T>> struct unique_ptr {
    __HANDLE
    D deleter;
    int __more;
    unique_ptr(element_type *p = nullptr) : held(p) {}
    unique_ptr(element_type *p, D d) : held(p), deleter(d) {}
    unique_ptr(unique_ptr &&other) : held(other.release()), deleter(other.deleter) {}
    template <class U> unique_ptr(unique_ptr<U> &&other) : held(other.release()) {}
    ~unique_ptr() { reset(); }
    unique_ptr &operator=(unique_ptr &&other) { reset(other.release()); deleter = other.deleter; return *this; }
    element_type *release() { return exchange(held, nullptr); }
    void reset(element_type *p = nullptr) { if (auto old = exchange(held, p)) deleter(old); }
};
template <class T, class... A> unique_ptr<T> make_unique(A &&...a) {
    if constexpr (is_same_v<T, remove_extent_t<T>>) return unique_ptr<T>(new T(forward<A>(a)...));
    else return unique_ptr<T>(new remove_extent_t<T>[(a, ...)]);
}

template <class Signature> struct function;
template <class R, class... A> struct function<R(A...)> {
    void *object;
    R (*run)(void *, A...);
    int __more;
    function(nullptr_t = nullptr) : run(nullptr) {}
    template <class F> function(F f) : object(new F(move(f))), run(&run_as<F>) {}
    template <class F> static R run_as(void *f, A... a) { return (*(F *)f)(forward<A>(a)...); }
    R operator()(A... a) const { return run(object, forward<A>(a)...); }
    explicit operator bool() const { return run; }
};

struct __owners { long count; function<void()> end; };
template <class T> struct shared_ptr {
    __HANDLE
    __owners *owners;
    static int __more;
    shared_ptr(nullptr_t = nullptr) : held(nullptr), owners(nullptr) {}
    explicit shared_ptr(element_type *p) : shared_ptr(p, default_delete<T>()) {}
    template <class D> shared_ptr(element_type *p, D d) : held(p), owners(new __owners{1, [=] { d(p); }}) {}
    shared_ptr(const shared_ptr &other) : held(other.held), owners(other.owners) { if (owners) ++owners->count; }
    template <class U> shared_ptr(const shared_ptr<U> &other) : held(other.held), owners(other.owners) { if (owners) ++owners->count; }
    // Where the count is not known, what it holds is neither freed nor lost.
    ~shared_ptr() {
        if (!owners) return;
        if (!__is_constant(--owners->count)) __release(held);
        else if (owners->count == 0) owners->end();
    }
    shared_ptr &operator=(shared_ptr other) { swap(held, other.held), swap(owners, other.owners); return *this; }
    template <class... A> void reset(A... a) { *this = shared_ptr(a...); }
};
template <class T, class... A> shared_ptr<T> make_shared(A &&...a) { return shared_ptr<T>(new T(forward<A>(a)...)); }
}

namespace cuda { namespace std { using namespace ::std; } }
