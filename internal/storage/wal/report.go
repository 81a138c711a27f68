package wal

import "time"

// Report is what a collector tells the operator.
type Report struct {
	// Chains are what the archive has, oldest first.
	Chains []Chain `json:"chains,omitempty"`
	// Safe is the last time, by the collector's clock, at which the last chain had all that the server had committed.
	Safe time.Time `json:"safe,omitzero"`
	// Untidy says why the last prune of the archive has failed. A prune also finds data that the store has lost.
	Untidy string `json:"untidy,omitempty"`
	// Problem says why the collector is behind. Unreachable means that it cannot log in to a primary.
	Problem     string `json:"problem,omitempty"`
	Unreachable bool   `json:"unreachable,omitempty"`
}
