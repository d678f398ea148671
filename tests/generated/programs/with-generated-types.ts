// What a user of openapi-typescript and openapi-fetch would write.
import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";
import createClient from "openapi-fetch";
import type { paths } from "./generated.js";

const client = createClient<paths>({ baseUrl: process.argv[2] });
const H = [[0, 0], [1, 0]];
const M = [[0, 2], [1, 2]];

const { data: model } = await client.POST("/fit", { body: { H, M } });
assert(model && "separable" in model && model.separable);
assert((await client.POST("/models", { body: model })).data?.model_id);
assert((await client.POST("/models", { body: { hyperplane: { a: [1, 2], b: 0 } } })).data?.model_id);

// Rows as objects, an option in the query, and a list as a repeated key.
const points = Array.from({ length: 20 }, (_, n) => ({ age: 20 + n, town: "ab"[n % 2], note: n % 3, shift: n % 5 }));
const { data: named } = await client.POST("/fit", {
  params: { query: { method: "auto", ignore: ["note", "shift"] } },
  body: { points, labels: points.map((row) => row.age >= 30) },
});
assert(named && "features" in named && named.model_id);
assert.deepEqual(named.features, ["age", "town=a", "town=b"]);
const { data: answer } = await client.POST("/predict", {
  body: { model_id: named.model_id, points: [{ town: "a", age: 21 }, { town: "b", age: 38 }] },
});
assert.deepEqual(answer?.labels, [false, true]);

const { data: accepted } = await client.POST("/fit", { params: { header: { prefer: "respond-async" } }, body: { H, M } });
assert(accepted && "job_id" in accepted);
let job = accepted;
while (job.state === "pending" || job.state === "running") {
  await setTimeout(50);
  job = (await client.GET("/jobs/{job_id}", { params: { path: { job_id: job.job_id } } })).data!;
}
const { data: fitted } = await client.GET("/models/{model_id}", { params: { path: { model_id: job.model_id! } } });
assert.equal(fitted?.separable, true);

// @ts-expect-error The types know the methods.
const { error } = await client.POST("/fit", { body: { H, M, method: "best" } });
assert.equal(error?.type, "invalid-option");
console.log("ok");
