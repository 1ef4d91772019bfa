/* The default report. With the built-in rows it fits one screen, of about 40 lines. */
#include <stdio.h>
#include <string.h>

#include "print.h"
#include "read.h"

typedef struct report {
    const case_list *list;
    const peer *users;
    const char *isas[8]; /* the best first */
    size_t isa_count;
    bool is_abridged; /* as it is for the built-in rows */
} report;

typedef enum section { REAL_WARM, REAL_AFTER_MODEL, REAL_OTHER, INVENTED, SECTION_COUNT } section;

static section section_of(const bench_case *c) {
    if (!(c->rows->uses & ON_REAL))
        return INVENTED;
    if (c->what->caches == AFTER_MODEL)
        return REAL_AFTER_MODEL;
    return c->what->recipe ? REAL_WARM : REAL_OTHER;
}

static void print_title(section part) {
    if (part == REAL_AFTER_MODEL)
        printf("After a model: the row is warm, but %d MB have passed through the caches\n",
               MODEL_MEGABYTES);
    else
        puts(part == REAL_WARM    ? "Real rows, in cache"
             : part == REAL_OTHER ? "Other calls on real rows"
                                  : "Invented rows, in cache");
}

static void print_heading(const report *r) {
    printf("%44s", "");
    for (size_t i = 0; i < r->isa_count; i++)
        printf(" %13s", r->isas[i]);
    if (r->users)
        printf(" %13s", "your sampler");
    printf("   speed-up of %s over\n%-21s %-14s %7s", r->isas[0], "task", "rows", "tokens");
    for (size_t i = 0; i < r->isa_count + (r->users != NULL); i++)
        printf(" %8s %5s", "µs", "reads");
    puts(r->users ? "    yours  the fastest peer" : "   scalar  the fastest peer");
}

static void print_time(const bench_case *c) {
    if (c) {
        print_figure(c->result.mean_us, 7);
        print_figure(c->result.reads, 5);
    } else {
        printf(" %7s %5s", "-", "-");
    }
}

static void print_speed_up(const bench_case *own, const bench_case *other) {
    if (other) {
        print_figure(other->result.mean_us / own->result.mean_us, 7);
        putchar('x');
    } else {
        printf(" %8s", "-");
    }
}

static const bench_case *fastest_peer(const report *r, const bench_case *own) {
    const bench_case *best = NULL;
    FOR_TIMED(c, r->list) {
        if (c->what == own->what && c->rows == own->rows && c->who && c->who != r->users &&
            (!best || c->result.mean_us < best->result.mean_us))
            best = c;
    }
    return best;
}

static void print_line(const report *r, const bench_case *own, bool is_new_task) {
    const char *name = own->what->name;
    size_t shown = own->what->caches == AFTER_MODEL ? strcspn(name, "+") : strlen(name);
    printf("  %-19.*s %-14s %7zu", is_new_task ? (int)shown : 0, name, own->rows->name,
           own->rows->length);
    for (size_t i = 0; i < r->isa_count; i++)
        print_time(cases_find(r->list, own->what, own->rows, r->isas[i]));
    const bench_case *other =
        cases_find(r->list, own->what, own->rows, r->users ? r->users->name : "scalar");
    if (r->users)
        print_time(other);
    print_speed_up(own, other);
    const bench_case *fastest = fastest_peer(r, own);
    print_speed_up(own, fastest);
    printf("%s%s\n", fastest ? " " : "", fastest ? fastest->contender : "");
}

/* Each task keeps the rows that all sections share, and its longest. */
static bool is_left_out(const report *r, const bench_case *own) {
    FOR_TIMED(c, r->list) {
        if (r->is_abridged && c->what == own->what && section_of(c) == section_of(own) &&
            c->rows->length > own->rows->length)
            return !(own->rows->uses & ON_HEADLINE);
    }
    return false;
}

static void print_section(const report *r, section part) {
    size_t lines = 0;
    for (const task *what = tasks_list(); what; what = what->next) {
        size_t first_line = lines;
        FOR_TIMED(c, r->list) {
            if (c->what != what || c->contender != r->isas[0] || section_of(c) != part ||
                is_left_out(r, c))
                continue;
            if (lines == 0)
                print_title(part);
            print_line(r, c, lines++ == first_line);
        }
    }
}

void print_report(const case_list *list, const case_choice *choice) {
    report r = {.list = list, .users = choice->users};
    FOR_TIMED(c, list) {
        r.is_abridged |= section_of(c) == INVENTED;
        bool is_new = !c->who && r.isa_count < COUNT(r.isas);
        for (size_t i = 0; i < r.isa_count; i++)
            is_new &= r.isas[i] != c->contender;
        if (is_new)
            r.isas[r.isa_count++] = c->contender;
    }
    if (r.isa_count == 0) { /* a filter chose only peers */
        print_list(list, choice);
        return;
    }
    print_heading(&r);
    for (section part = 0; part < SECTION_COUNT; part++)
        print_section(&r, part);
    printf("\nµs: the mean for a row. reads: that over one bare read of the row. "
           "Peers are held to %s.%s\n",
           tokpick_isa_name(choice->isa), r.is_abridged ? " --html has more rows." : "");
    print_spread(list);
    if (choice->sets[0].count < 100)
        puts("So few real rows flatter the branch predictor: give --logits hundreds, from "
             "tools/capture.py.");
#ifndef BENCH_PEERS
    puts("These peers are plain C and C++. tools/bench.sh --peers adds llama.cpp, NumPy and more.");
#endif
}
