package profile

import (
	"slices"

	"hermes/internal/turn"
)

// waits lists an approval among the daemon's until it is over.
func (p *Profile) waits(request turn.Waiting) (over func()) {
	if p.live == nil {
		return func() {}
	}
	p.live.waiting.Store(&request, nil)
	return func() { p.live.waiting.Delete(&request) }
}

// Waiting returns the approvals that wait for a person on any surface of this process, the oldest first.
func (l *Live) Waiting() (list []turn.Waiting) {
	for request := range l.waiting.Range {
		list = append(list, *request.(*turn.Waiting))
	}
	slices.SortFunc(list, func(a, b turn.Waiting) int { return a.Since.Compare(b.Since) })
	return list
}
