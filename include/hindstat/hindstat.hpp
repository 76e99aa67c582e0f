/* hindstat for C++11 and later: the C API, and a scope guard that knows of exceptions. */
#ifndef HINDSTAT_HINDSTAT_HPP
#define HINDSTAT_HINDSTAT_HPP

#include <hindstat/hindstat.h>

#include <exception>

namespace hindstat
{

/*
 * A span that ends with the enclosing block, on the thread that began it:
 *
 *     hindstat::scope scope(op);
 *     if (!found)
 *         scope.set_outcome(HST_EMPTY);
 *
 * If an exception leaves the block while the outcome is HST_OK, it ends as HST_FAIL. An exception
 * that was already in flight when the block began, as in a destructor, does not count.
 */
class scope
{
  public:
    explicit scope(hst_op *op) noexcept : span_(hst_begin(op))
    {
    }

    /* The id is a request or sequence number. */
    scope(hst_op *op, uint64_t id) noexcept : span_(hst_begin_id(op, id))
    {
    }

    scope(const scope &) = delete;
    scope &operator=(const scope &) = delete;

    ~scope()
    {
        bool is_thrown_out = outcome_ == HST_OK && in_flight() > in_flight_before_;
        hst_end(span_, is_thrown_out ? HST_FAIL : outcome_);
    }

    void set_outcome(hst_outcome outcome) noexcept
    {
        outcome_ = outcome;
    }

  private:
    /* Before C++17 the standard counts only up to 1, so one exception hides a second. */
    static int in_flight() noexcept
    {
#if defined(HST_DISABLE)
        return 0;
#elif defined(__cpp_lib_uncaught_exceptions) || __cplusplus >= 201703L
        return std::uncaught_exceptions();
#else
        return std::uncaught_exception() ? 1 : 0;
#endif
    }

    int in_flight_before_ = in_flight();
    hst_outcome outcome_ = HST_OK;
    hst_span span_;
};

} // namespace hindstat

#endif
