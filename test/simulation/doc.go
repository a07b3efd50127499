// Package simulation checks the sidecar's promise: no fewer answers, no other model unless yours is failing, and no
// side effect twice. It plays a world (a provider, SDKs, a load and a policy) twice on a fake clock: once alone, and
// once through the sidecar's real handler.
//
// Start at world.play. Every call must keep the rules (rules_test.go). Worlds are drawn from a seed (draw_test.go)
// and compared with no sidecar (judge_test.go), or are named and have goals (scenario_test.go). Both kinds are
// compared with a recorded baseline as well (baseline_test.go).
//
// # What a seed picks
//
//   - The provider's trouble: random failures, outages with failures of varied speed, stalls, errors in streams, quotas
//     of requests or tokens, a full tier, a server that queues, a bad replica, or connections that die.
//   - Up to four callers on one lane, each with its own SDK, timeout, load, speed and size. Some cancel, regenerate, or
//     have a tool with a side effect. Others on the quota may be Batch work, or have no sidecar.
//   - A policy, which may have a fallback, a hedge, a divert, several keys, a budget or a second route.
//
// # The rules for each call
//
//   - Its answer is its own, comes from one attempt, and is whole or visibly broken.
//   - A fallback answers only if the call failed or hung on its own model, or its lane did and could not yet be seen to
//     be well.
//   - A tool runs again only where the SDK would have retried the provider's reply by itself.
//   - A try does not go back to a model that accepted it, or that took 10 s to give a 5xx, except to hedge.
//   - There are at most maxRetries more attempts than tries. A Batch call may add one a second.
//   - A Normal try goes out at once, and no retry begins after deadlineMs.
//
// # Comparing with no sidecar
//
// Callers that compete for a quota or a queue are counted together. A world in which the sidecar answers fewer is
// replayed with fresh dice, up to 160 times, until the loss is clear of noise by 4.5 standard deviations or has gone.
// limit_test.go says which losses are excused.
//
// "make test" plays the first 400 worlds and the smaller scenarios. It also compares their answers, use of fallbacks,
// billed attempts and time with testdata/baseline.txt, so a change for the worse is seen even if it still beats no
// sidecar. "make simulate-baseline" rewrites that file. "make simulate-scenarios" plays every scenario with three
// seeds, and a goal must hold with each, or of their mean where it says so.
//
// Each tuned number of the sidecar is listed in hack/numbers/list.go, beside the scenario that fails without it.
// "make simulate-numbers" checks that list.
//
// # What it does not show
//
// A seed fixes the sidecar's jitter too, but not the order of goroutines that wake at the same instant, so about 1
// world in 100 gives other figures when it is played again.
//
// Where connections die, the SDK alone keeps idle ones for 90 s, as Go's do. Python's keep them for 5 s and the sidecar
// for 50 s, so beside those the sidecar meets more dead connections, which the hunt does not count.
//
// Specs in test/sdk compare the SDK models with the real SDKs' tries, headers and waits. The models of the Java SDK,
// LiteLLM and genai's interactions are not checked in that way.
package simulation
