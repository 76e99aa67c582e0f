#include "store/fleet/reals.h"

#include <math.h>

/* 113 bits reach into at most five parts. No finite sum of ours has a place past the limit. */
enum { PART_BITS = 32, PARTS_MAX = 5, PLACE_MAX = 100 };

int64_t hst_real_to_ordered(double real)
{
    int64_t bits;
    memcpy(&bits, &real, sizeof(bits));
    return bits < 0 ? bits ^ INT64_MAX : bits;
}

double hst_real_from_ordered(int64_t ordered)
{
    int64_t bits = ordered < 0 ? ordered ^ INT64_MAX : ordered;
    double real;
    memcpy(&real, &bits, sizeof(real));
    return real;
}

static hst_wide_real unit_at(int64_t place)
{
    return ldexpl(1, (int)place * PART_BITS);
}

void hst_block_exact_real(struct hst_block *block, hst_wide_real value)
{
    int64_t places[PARTS_MAX];
    int64_t parts[PARTS_MAX];
    size_t count = 0;
    for (; count < PARTS_MAX && value != 0 && isfinite((long double)value); count++) {
        int exponent;
        frexpl((long double)value, &exponent);
        places[count] = hst_floor_to(exponent - 2, PART_BITS) / PART_BITS;
        parts[count] = (int64_t)(value * unit_at(-places[count]));
        value -= (hst_wide_real)parts[count] * unit_at(places[count]);
    }
    hst_block_list(block, places, count);
    hst_block_list(block, parts, count);
}

hst_wide_real hst_field_exact_real(struct hst_fields *row)
{
    struct hst_field_list places = hst_field_list(row);
    struct hst_field_list parts = hst_field_list(row);
    hst_wide_real sum = 0;
    for (int64_t place, part; hst_list_next(&places, &place) && hst_list_next(&parts, &part);) {
        row->failed |= place < -PLACE_MAX || place > PLACE_MAX;
        sum += row->failed ? 0 : (hst_wide_real)part * unit_at(place);
    }
    return sum;
}
