package profile

import "sync/atomic"

// lease frees something once its last user has let go. Its maker is the first user.
type lease struct {
	others atomic.Int32
	free   func() error
}

// hold is for one who already has it, on behalf of another.
func (l *lease) hold() *lease {
	l.others.Add(1)
	return l
}

func (l *lease) release() error {
	if l.others.Add(-1) >= 0 {
		return nil
	}
	return l.free()
}
