// Package codexwords names each word of Codex's that the adapter relies on. Codex changes these words without notice,
// and the adapter would then lose a feature without a sign. So TestCodexWords in test/journeys looks for every
// one of them in the real Codex. To add a word, add a constant here and its line in test/journeys/words_checks_test.go.
//
// The names of the Responses API are not here, since OpenAI documents them and other servers share them. They are in
// package turn. Neither are the names in Codex's commands and configuration, where a change causes a visible error.
// The elements inside TagEnvironment are named in package workspace, because a struct tag cannot hold a constant.
package codexwords
