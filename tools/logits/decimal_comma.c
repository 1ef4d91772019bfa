/* "1,5" is two numbers or one and a half. It is taken as two only when the text settles it. */
#include "formats.h"

#include <string.h>

#define DIGITS "0123456789"
#define BETWEEN_RUNS " \n;[]()\"'"

/* Whether a run with one comma is a single number in some locale: 1,5 or 1,234.5 or 1.234,5. */
static bool may_be_one_number(const char *run, const char *comma) {
    const char *whole = run + strspn(run, "+-");
    const char *after_whole = whole + strspn(whole, DIGITS);
    if (*after_whole == '.' && strspn(after_whole + 1, DIGITS) == 3 && *whole != '0')
        after_whole += 4;
    size_t digits = strspn(comma + 1, DIGITS);
    bool point_follows = comma[1 + digits] == '.';
    bool point_precedes = memchr(run, '.', (size_t)(comma - run)) != NULL;
    return after_whole == comma && digits > 0 &&
           (!point_follows || (digits == 3 && !point_precedes));
}

const char *logits_doubtful_comma(const char *text, size_t *length) {
    const char *doubtful = NULL;
    for (const char *run = text, *end; *(run += strspn(run, "," BETWEEN_RUNS)); run = end) {
        end = run + strcspn(run, BETWEEN_RUNS);
        while (end[-1] == ',')
            end--;
        const char *comma = memchr(run, ',', (size_t)(end - run));
        bool whole_list = run > text && strchr("[(", run[-1]) && *end && strchr("])", *end);
        if (!comma || whole_list)
            continue;
        /* "2,1,0" and "1.5,2.5" show that this writer puts bare commas between numbers. */
        if (memchr(comma + 1, ',', (size_t)(end - comma - 1)) || !may_be_one_number(run, comma))
            return NULL;
        if (!doubtful) {
            doubtful = run;
            *length = (size_t)(end - run);
        }
    }
    return doubtful;
}
