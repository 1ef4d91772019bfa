/* Format 1 of each object, as release 1.1.0 saves it. Every later release must open these. */
#ifndef TOKPICK_TESTS_SAVED_SAMPLES_H
#define TOKPICK_TESTS_SAVED_SAMPLES_H

/* Stops at token 9, "END" or a blank line, which it shows. It has taken 3 tokens and holds "EN". */
static const unsigned char saved_stopper_1[] = {
    116, 111, 107, 112, 105, 99,  107, 84,  1,   0,   0, 0,  1,  0, 0,  0,   9,   0,   0,   0,  7,
    0,   0,   0,   69,  0,   0,   0,   78,  0,   0,   0, 68, 0,  0, 0,  255, 255, 255, 255, 10, 0,
    0,   0,   10,  0,   0,   0,   255, 255, 255, 255, 1, 1,  1,  0, 0,  0,   0,   0,   0,   0,  50,
    0,   0,   0,   0,   0,   0,   0,   90,  0,   0,   0, 0,  0,  0, 0,  3,   0,   0,   0,   0,  0,
    0,   0,   255, 255, 255, 255, 0,   2,   0,   0,   0, 69, 78, 3, 66, 213, 49};

/* Among [1], [2] and [2, 3], with the end token 19, after a 2. */
static const unsigned char saved_choice_1[] = {
    116, 111, 107, 112, 105, 99, 107, 67, 1,   0,   0,   0,   20, 0, 0, 0, 19,  0,   0,   0,
    6,   0,   0,   0,   1,   0,  0,   0,  255, 255, 255, 255, 2,  0, 0, 0, 255, 255, 255, 255,
    2,   0,   0,   0,   3,   0,  0,   0,  1,   0,   0,   0,   2,  0, 0, 0, 224, 174, 4,   120};

/* Width 2, up to 3 tokens, end token 0, prompt [3], penalty 2, no bigram twice, never [2, 2]. [2,
 * 1] and [1, 3] live with sums of -1 and -2, and [1, 0] has finished with a score of -0.75. */
static const unsigned char saved_beams_1[] = {
    116, 111, 107, 112, 105, 99, 107, 66,  1, 0, 0, 0,  2, 1, 2, 0,   0,   0,  3,  0, 0,
    0,   1,   0,   0,   0,   0,  0,   0,   0, 2, 0, 0,  0, 0, 0, 0,   0,   0,  0,  0, 0,
    0,   0,   240, 63,  0,   0,  0,   0,   0, 0, 0, 64, 1, 0, 0, 0,   0,   0,  0,  0, 1,
    0,   0,   0,   3,   0,   0,  0,   2,   0, 0, 0, 2,  0, 0, 0, 2,   0,   0,  0,  2, 0,
    0,   0,   2,   0,   0,   0,  1,   0,   0, 0, 0, 0,  0, 0, 1, 0,   0,   0,  0,  0, 0,
    0,   2,   0,   0,   0,   1,  0,   0,   0, 1, 0, 0,  0, 0, 0, 0,   0,   3,  0,  0, 0,
    0,   0,   0,   0,   0,   0,  240, 191, 0, 0, 0, 0,  0, 0, 0, 192, 0,   0,  0,  0, 0,
    0,   232, 191, 2,   0,   0,  0,   0,   0, 0, 0, 0,  0, 0, 0, 124, 111, 64, 122};

#endif
