package worker

import "sync"

// Notifier is the part of a Runner that tells controllers of their workers. The zero value is ready.
type Notifier struct {
	byKind sync.Map // kind → func(Owner)
}

// OnExit implements Runner.
func (n *Notifier) OnExit(kind string, notify func(Owner)) { n.byKind.Store(kind, notify) }

// Announce makes the call that is registered for the owner's kind, if there is one.
func (n *Notifier) Announce(owner Owner) {
	registered, _ := n.byKind.Load(owner.Kind)
	if notify, ok := registered.(func(Owner)); ok {
		notify(owner)
	}
}
