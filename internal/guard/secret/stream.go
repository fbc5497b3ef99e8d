package secret

import "strings"

// Stream masks text that arrives in pieces, by holding back whatever may yet become a secret.
type Stream struct {
	masker *Masker
	held   []byte
}

// Stream starts a stream.
func (m *Masker) Stream() *Stream { return &Stream{masker: m} }

// Write takes the next piece, and returns the text that is now safe to show.
func (s *Stream) Write(piece string) string {
	if s.masker == nil {
		return piece
	}
	s.held = append(s.held, piece...)
	if wordStart(piece, len(piece)) == 0 {
		return "" // the same word goes on, and looking it over again would take quadratic time
	}
	text := string(s.held)
	cut := s.masker.safeCut(text)
	s.held = append(s.held[:0], text[cut:]...)
	return s.masker.Mask(text[:cut])
}

// Flush returns what was held back, and empties the stream.
func (s *Stream) Flush() string {
	text := string(s.held)
	s.held = s.held[:0]
	return s.masker.Mask(text)
}

// safeCut returns a place in text that no secret crosses, whatever follows.
func (m *Masker) safeCut(text string) int {
	cut := len(text)
	for _, value := range m.values {
		for at := max(0, len(text)-len(value)+1); at < cut; at++ {
			if strings.HasPrefix(value, text[at:]) {
				cut = at
			}
		}
	}
	spans := m.find(text)
	for at := range occurrences(text, pemBegin) {
		if end := strings.Index(text[at:], pemEnd); end >= 0 {
			spans = append(spans, span{at, at + end + len(pemEnd)})
		} else if len(text)-at < maxPEM {
			cut = min(cut, at)
		}
	}
	for before := -1; cut != before; {
		before = cut
		cut = wordStart(text, cut)
		if strings.HasSuffix(text[:cut], bearer) {
			cut -= len(bearer)
		}
		for _, s := range spans {
			if s.start < cut && cut < s.end {
				cut = s.start
			}
		}
	}
	return cut
}

// wordStart steps back from at over visible ASCII, which is what the shapes are made of.
func wordStart(text string, at int) int {
	for at > 0 && text[at-1] > ' ' && text[at-1] < 0x7f {
		at--
	}
	return at
}
