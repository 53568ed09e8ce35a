#include "harness/layers.h"

static const char *const lines[] = {
    "conv size=300 in=32 out=40 kernel=3 pad=1",
    "conv size=30x29 in=24 out=40 kernel=3 pad=1",
    "conv size=9x13x14 in=17 out=32 kernel=3 pad=1",
    "conv size=21x22 in=16 out=24 kernel=5 pad=2",
    "conv size=37x35 in=32 out=33 kernel=3 stride=2 pad=1",
    "conv size=24x25 in=16 out=32 kernel=3 dilation=2 pad=2",
    "conv size=27x28 in=70 out=90 batch=2",
    "conv size=63x65 in=3 out=32 kernel=7 stride=2 pad=3",
    "conv size=150x131 in=1 out=1 kernel=5 pad=2",
    "conv size=40x41 in=20 out=2 kernel=3 pad=1",
    "conv size=41x39 in=40 out=40 groups=40 kernel=3 pad=1",
    "conv size=11x17x18 in=20 out=20 groups=20 kernel=3 stride=2 pad=1",
    "conv size=30x31 in=12 out=24 groups=12 kernel=5 pad=2",
    "conv size=28x27 in=48 out=48 groups=12 kernel=3 pad=1",
    "conv size=18x19 in=48 out=48 groups=2 kernel=3 pad=1",
    "transposed size=6x9x10 in=32 out=24 kernel=2 stride=2",
    "transposed size=15x14 in=24 out=17 kernel=4 stride=2 pad=1",
    "transposed size=20x21 in=20 out=20 groups=20 kernel=3 stride=2 pad=1 output_pad=1",
    "max size=57x55 in=40 kernel=3 stride=2 pad=1",
    "max size=70x75 in=3 kernel=9 pad=4",
    "average size=18x19x20 in=17 kernel=2 stride=2 ceil=1",
    "average size=12x15x21 in=18 kernel=5 pad=2",
    "average size=40x41 in=70 adaptive=1 batch=2",
    "average size=45x50 in=33 adaptive=7x6",
};

void for_each_layer(void (*use)(trial)) {
    EACH(line, lines)
        use(parse("%s bias=1", *line));
}

void sweep_layers(const char *options, void (*visit)(job *)) {
    /* A sample takes four times its share of these few, and other ones in each call. */
    static int64_t turn;
    EACH(line, lines) {
        const bool wanted = seeds(turn) != seeds(turn + 4);
        turn += 4;
        if (wanted)
            sweep(parse("%s bias=1 %s", *line, options), visit);
    }
    turn += 4;
}

enum { LARGEST_TILE = 7 };

int check_every_tile(trial t) {
    const fixture f = fixture_open(&t);
    t.algorithm = parse("algorithm=winograd").algorithm;
    int offered = 0;
    int64_t turn = 0;
    for (t.tile[0] = 1; t.tile[0] <= LARGEST_TILE; t.tile[0]++)
        for (t.tile[1] = 1; t.tile[1] <= (t.rank > 1 ? LARGEST_TILE : 1); t.tile[1]++)
            for (t.tile[2] = 1; t.tile[2] <= (t.rank > 2 ? LARGEST_TILE : 1); t.tile[2]++)
                if (sampled(turn++) || offered == 0)
                    offered += for_each_job(&f, &t, run_and_verify);
    fixture_close(&f);
    return offered;
}
