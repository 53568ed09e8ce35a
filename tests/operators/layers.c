/* Layers that span many tiles, tasks and cache blocks. */
#include "harness/layers.h"

#include <criterion/criterion.h>

static void check_with_random_options(trial t) {
    static int64_t seed;
    for (int64_t i = 0; i < seeds(4); i++)
        check(with_random_options(t, seed++));
}

Test(layers, of_every_kind) { for_each_layer(check_with_random_options); }

Test(layers, larger_than_the_caches) {
    static const char *const lines[] = {
        "conv size=150x140 in=16 out=17 kernel=3 pad=1",
        "conv size=22x26x30 in=8 out=16 kernel=3 pad=1",
        "conv size=7x7 in=400 out=330 kernel=3 pad=1",
        "conv size=3x6x6 in=200 out=130 kernel=3 pad=1",
        "conv size=14x14 in=1100 out=300",
        "conv size=40000 in=9 out=17 kernel=7 pad=3",
        "conv size=3x9000 in=17 out=16 kernel=3 stride=2 pad=1",
        "conv size=224x224 in=3 out=20 kernel=3 stride=2 pad=1",
        "conv size=700x600 in=1 out=2 kernel=3 pad=1",
        "conv size=112x112 in=40 out=40 groups=40 kernel=3 pad=1",
        "conv size=20x40x44 in=17 out=17 groups=17 kernel=3 pad=1",
        "conv size=70x70 in=64 out=64 groups=8 kernel=3 pad=1",
        "transposed size=80x90 in=32 out=17 kernel=2 stride=2",
        "max size=200x190 in=20 kernel=3 stride=2 pad=1",
        "max size=3x30000 in=3 kernel=3x20 pad=1",
        "average size=40x50x60 in=5 kernel=3 pad=1",
        "average size=50x60x70 in=17 kernel=11 stride=5 ceil=1",
    };
    EACH(line, lines) {
        for (int layout = CVP_CHANNELS_FIRST; layout <= CVP_BLOCKED; layout++) {
            trial t = with_random_options(parse("%s", *line), (line - lines) * 3 + layout);
            t.src.layout = t.dst.layout = layout;
            if (affordable(&t))
                check(t);
        }
    }
}
