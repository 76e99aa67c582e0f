/* Each op is named for the way in which its hindstat::scope ends. test_cpp.py compiles this. */
#include <hindstat/hindstat.hpp>

#include <type_traits>

static_assert(!std::is_copy_constructible<hindstat::scope>::value, "a copy would end it twice");

static hst_op *op(const char *name)
{
    return hst_op_get(name, nullptr);
}

static void throw_out_of(const char *name, hst_outcome outcome)
{
    try {
        hindstat::scope scope(op(name), 42);
        scope.set_outcome(outcome);
        throw 1;
    } catch (int) {
        hindstat::scope scope(op("in_handler"));
    }
}

struct cleaner {
    ~cleaner()
    {
        hindstat::scope scope(op("in_destructor"));
        throw_out_of("thrown_in_destructor", HST_OK);
    }
};

int main()
{
    if (hst_start(nullptr) < 0)
        return 1;
    {
        hindstat::scope scope(op("caught_inside"));
        throw_out_of("thrown", HST_OK);
        throw_out_of("set_then_thrown", HST_TIMEOUT);
    }
    {
        hindstat::scope scope(op("set"));
        scope.set_outcome(HST_EMPTY);
    }
    try {
        cleaner unwound;
        throw 1;
    } catch (int) {
        return 0;
    }
}
