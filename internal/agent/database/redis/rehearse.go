package redis

import (
	"context"
	"crypto/rand"
	"fmt"
	"strconv"

	redigo "github.com/gomodule/redigo/redis"

	"belay.dev/belay/internal/agent/database/redis/rdb"
)

// samples is how many keys a rehearsal measures the memory of.
const samples = 256

// rehearse sends every value under an unused key name, with an expiry in the past. The server then decodes the value in full, and stores nothing.
// With weigh it also corrects the estimate of memory, since this server may store keys less tightly than the source did.
func (r *restore) rehearse(ctx context.Context, weigh bool) error {
	if r.rehearsed {
		return nil
	}
	name, err := r.trialName()
	if err != nil {
		return err
	}
	const longAgo = 1
	// One key is weighed at each step of the backup's weight, and stands for that step.
	trial, step := []byte(name), r.wanted.weight/samples+1
	passed, memory := step/2, int64(0)
	err = r.pass(ctx, r.inPlace(), nil, func(p *pipeline, keys keyReader, key *rdb.Key) error {
		if r.clustered() { // it fails for a slot that the node does not serve
			if err := p.command("EXISTS", key.Name); err != nil {
				return err
			}
		}
		large := r.largeSize(key)
		size, err := p.restore(keys, trial, longAgo, large, "ABSTTL")
		steps := (passed+size.Weight)/step - passed/step
		passed += size.Weight
		if err != nil || !weigh || steps == 0 {
			return err
		}
		usage := size.Weight
		if large == 0 {
			usage, err = p.weighHeld(name)
			usage += int64(len(key.Name) - len(name))
		}
		memory += int64(float64(usage) / float64(size.Weight) * float64(steps*step))
		return err
	})
	r.memory, r.rehearsed = max(r.memory, memory), err == nil
	return err
}

// weighHeld stores the last value for a moment, and returns the memory that it takes, or 0 if the server does not say.
func (p *pipeline) weighHeld(name string) (int64, error) {
	if err := p.drain(); err != nil {
		return 0, err
	}
	const millisecondsToLive = 10_000
	_ = p.driver.Send("RESTORE", name, millisecondsToLive, p.value.Bytes()) // an error comes again below
	_ = p.driver.Send("MEMORY", "USAGE", name)
	_ = p.driver.Send("RESTORE", name, 1, p.value.Bytes(), "REPLACE", "ABSTTL") // deletes it, with no further right
	replies, err := redigo.Values(p.do(""))
	if err != nil {
		return 0, err
	}
	usage, _ := replies[1].(int64)
	return usage, nil
}

// trialName returns the name of a key that does not exist. In a cluster it is one that this node serves.
func (r *restore) trialName() (string, error) {
	base := "belay:trial:" + rand.Text()[:10]
	if !r.clustered() {
		return base, nil
	}
	// This many random names hit a node that serves only one of the 16384 slots, except about once in 200000 times.
	const batches = 200
	var refusal error
	for batch := range batches {
		name := func(i int) string { return base + strconv.Itoa(batch*batchCommands+i) }
		for i := range batchCommands {
			_ = r.driver.Send("EXISTS", name(i)) // an error comes again below
		}
		replies, err := redigo.Values(r.do(""))
		if err != nil {
			return "", err
		}
		for i, reply := range replies {
			refusal, _ = reply.(error)
			if refusal == nil {
				return name(i), nil
			}
		}
	}
	return "", fmt.Errorf("the node serves no keys (%w)", refusal)
}
