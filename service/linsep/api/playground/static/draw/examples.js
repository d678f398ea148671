// The examples of B. Kaluzny's notes on pattern classification by linear programming (McGill, CS644).

const H = [[3, 1], [2, 2], [4, 3], [3, 4], [0, 5], [1, 5], [5, 5], [1, 6], [2, 7], [3, 7], [1, 8], [0, 9], [2, 10]];
const M = [
  [9, 0], [10, 0], [10, 1], [10, 3], [8, 4], [12, 4], [9, 5], [11, 5], [6, 6],
  [8, 6], [10, 6], [8, 7], [9, 7], [8, 8], [5, 8], [5, 9], [7, 9],
];

/** The first example is the default scene. */
export const EXAMPLES = {
  "Thirty points": { viewport: "wide", H, M },
  "Thirty-six points": { viewport: "wide", H: [...H, [6, 7], [7, 5], [6, 4]], M: [...M, [5, 3], [3, 9], [8, 3]] },
  "Two rows apart": { viewport: "close", H: [[0, 0], [1, 0]], M: [[0, 2], [1, 2]] },
  "Crossed diagonals": { viewport: "close", H: [[0, 0], [1, 2]], M: [[0, 2], [1, 0]] },
};

export const EMPTY_SCENE = { viewport: "wide", H: [], M: [] };
