/* Plays 2048 with an exported network, which needs only its header and a workspace.
 *
 *   python train.py policy.so
 *   cc -O2 -I. play.c ./policy.so -o play && ./play
 */
#include "policy.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { GAMES = 100, SIDE = 4, CELLS = SIDE * SIDE, MOVES = 4 };

/* Each tile's base-2 logarithm, or 0. */
typedef struct Board {
  int cells[CELLS];
} Board;

static void scoreByPolicy(const Board *board, float scores[MOVES]) {
  /* The call checks that this is enough; a schedule's workspace_bytes gives the exact need. */
  static _Alignas(SNN_WORKSPACE_ALIGNMENT) char workspace[1 << 22];
  float input[CELLS];
  for (int i = 0; i < CELLS; ++i)
    input[i] = (float)board->cells[i];
  void *slots[STEP_SLOT_COUNT] = {[STEP_INPUT_BOARD] = input, [STEP_OUTPUT_OUTPUT] = scores};
  snn_call call = {
      .slots = slots, .workspace = workspace, .end = 1, .batch_rows = 1, .data_rows = 1};
  const char *problem =
      snn_artifact_run(&step_artifact, SNN_ENTRY_PREDICT, &call, sizeof workspace);
  if (problem) {
    fprintf(stderr, "%s\n", problem);
    exit(1);
  }
}

static void scoreAtRandom(const Board *board, float scores[MOVES]) {
  (void)board;
  for (int move = 0; move < MOVES; ++move)
    scores[move] = (float)rand();
}

/* Moves are left, up, right and down. `depth` counts from the wall that tiles slide to. */
static int cellOf(int move, int line, int depth) {
  const int along = move < 2 ? depth : SIDE - 1 - depth;
  return move % 2 ? along * SIDE + line : line * SIDE + along;
}

static Board slide(const Board *board, int move) {
  Board next = {{0}};
  for (int line = 0; line < SIDE; ++line) {
    int filled = 0;
    int mergeable = 0;
    for (int depth = 0; depth < SIDE; ++depth) {
      const int tile = board->cells[cellOf(move, line, depth)];
      if (tile == 0)
        continue;
      const bool merges = tile == mergeable;
      next.cells[cellOf(move, line, merges ? filled - 1 : filled++)] = tile + merges;
      mergeable = merges ? 0 : tile;
    }
  }
  return next;
}

static void addTile(Board *board) {
  int cell = rand() % CELLS;
  while (board->cells[cell])
    cell = rand() % CELLS;
  board->cells[cell] = rand() % 10 ? 1 : 2;
}

/* Makes the legal move with the highest score, if there is any. */
static bool advance(Board *board, const float scores[MOVES]) {
  const Board before = *board;
  int best = -1;
  for (int move = 0; move < MOVES; ++move) {
    const Board next = slide(&before, move);
    if (memcmp(&next, &before, sizeof next) != 0 && (best < 0 || scores[move] > scores[best])) {
      best = move;
      *board = next;
    }
  }
  return best >= 0;
}

static void play(const char *player, void score(const Board *, float[MOVES])) {
  const clock_t start = clock();
  int moves = 0;
  for (int game = 0; game < GAMES; ++game) {
    Board board = {{0}};
    float scores[MOVES];
    addTile(&board);
    for (;; ++moves) {
      addTile(&board);
      score(&board, scores);
      if (!advance(&board, scores))
        break;
    }
  }
  const double microseconds = 1e6 * (double)(clock() - start) / CLOCKS_PER_SEC;
  printf("%s lasts %d moves a game, at %.1f us a move\n", player, moves / GAMES,
         microseconds / moves);
}

int main(void) {
  play("chance", scoreAtRandom);
  play("the policy", scoreByPolicy);
  return 0;
}
