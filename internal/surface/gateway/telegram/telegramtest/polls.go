package telegramtest

// Polls counts the calls of getUpdates so far.
func (s *Server) Polls() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.poller
}
