// One graph, model and executor in static memory, which is about 10 KB on a board.
#ifndef FIXTURE_H
#define FIXTURE_H

#include "check.h"

#ifndef TEST_ROOM
#define TEST_ROOM 1
#endif

extern char json[2048 * TEST_ROOM];
extern uint8_t work[4608 * TEST_ROOM];  // holds the graph, and then the arena
extern uint8_t plan[2048 * TEST_ROOM];
extern uint8_t blob[256];
extern size_t blob_size;
extern packrt_graph graph;
extern packrt_model model;
extern packrt_executor executor;

// "add" sums its int32 inputs into each output, and adds the output's position.
extern const packrt_table kernels;
packrt_status add(packrt_call *call);

// sum = x + w, and twice = sum + sum, all int32[2]. The outputs are twice, a view of twice, a view
// of x, and x.
extern const char sample[];

// Text for `json` is written with ' for ".
void json_set(const char *text);
void json_add(const char *text);
void json_add_number(size_t number);
void json_replace(const char *old_text, const char *new_text);

packrt_status read_graph(void);
packrt_status build_model(const packrt_build_options *options);
packrt_status start_executor(const packrt_table *table);
// All three, for the graph in `json`.
packrt_status load(const packrt_table *table);

// Appends a little-endian number or a counted string to `blob`.
void put(uint64_t value, size_t bytes);
void put_string(const char *text);
// An int32 vector that counts up from `first`.
void put_tensor(uint32_t length, uint32_t first);
// Fills `blob` with params: "w", which counts from 10, and "extra", which is {7}.
void make_params(uint32_t length);

// Sets x to {1, 2} and w to {10, 11}.
packrt_status set_sample_inputs(void);
bool output_is(uint32_t index, int32_t first, int32_t second);

#endif
