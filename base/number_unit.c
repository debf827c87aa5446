#include "base/number_unit.h"

#include "base/util.h"
#include "base/word.h"

/* In the order of their bytes. The codes are those of widely used currencies, less any that is as
 * likely to be a word: `TOP 10`, `PHP 8` and `COP 28` are text. */
static const char NAMES[][sizeof(uint64_t)] = {
    "",    "$",   "%",   "A$",  "AED", "ARS", "AU$", "AUD", "BDT", "BGN", "BRL", "C$",
    "CA$", "CAD", "CHF", "CLP", "CNY", "CZK", "DKK", "EGP", "EUR", "GBP", "HK$", "HKD",
    "HUF", "IDR", "ILS", "INR", "ISK", "JPY", "KES", "KRW", "KWD", "Kč",  "LKR", "MX$",
    "MXN", "MYR", "NGN", "NOK", "NT$", "NZ$", "NZD", "PKR", "PLN", "QAR", "R$",  "RSD",
    "RUB", "Rp",  "Rs",  "S$",  "SAR", "SEK", "SGD", "THB", "TWD", "UAH", "US$", "USD",
    "VND", "ZAR", "kr",  "zł",  "¢",   "£",   "¥",   "֏",   "৳",   "฿",   "₡",   "₦",
    "₨",   "₩",   "₪",   "₫",   "€",   "₭",   "₮",   "₱",   "₲",   "₴",   "₵",   "₸",
    "₹",   "₺",   "₼", "₽", "₾", "₿", "元",  "円",  "＄",  "￡",  "￥",  "￦"};

unit_id unit_find(struct text name)
{
    char padded[sizeof *NAMES] = {0};
    if (name.len >= sizeof padded)
        return 0;
    memcpy(padded, name.data, name.len);
    uint64_t key = __builtin_bswap64(word_at(padded));
    size_t at = 0;
    for (size_t left = COUNT_OF(NAMES); left > 1; left -= left / 2)
        at += __builtin_bswap64(word_at(NAMES[at + left / 2])) <= key ? left / 2 : 0;
    return text_equal(text_of(NAMES[at]), name) ? (unit_id)at : 0;
}

const char *unit_name(unit_id unit)
{
    return NAMES[unit < COUNT_OF(NAMES) ? unit : 0];
}

int unit_span_check(struct unit_span span, struct error *err)
{
    if (span.low == span.high)
        return 0;
    return fail(err, EINVAL, "the numbers are in different units, %s and %s", unit_name(span.low),
                unit_name(span.high));
}
