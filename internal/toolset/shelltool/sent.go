package shelltool

import (
	"slices"
	"sync"

	"hermes/internal/host/shell"
)

// maxSent is well over the longest command that can be judged, so no part of one is forgotten.
const maxSent = 512 << 10

// sentInput remembers what running processes were sent, so that a command in pieces is judged whole.
type sentInput struct{ byJob sync.Map }

func (s *sentInput) pieces(job *shell.Job) []string {
	value, _ := s.byJob.Load(job)
	pieces, _ := value.([]string)
	return pieces
}

func (s *sentInput) add(job *shell.Job, data string) {
	pieces := append(slices.Clip(s.pieces(job)), data)
	first := len(pieces)
	for size := 0; first > 0 && size < maxSent; size += len(pieces[first]) {
		first--
	}
	if _, known := s.byJob.Swap(job, pieces[first:]); !known {
		go func() {
			<-job.Done()
			s.byJob.Delete(job)
		}()
	}
}
