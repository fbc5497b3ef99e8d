// Package compress fits a long conversation into a model's window. It changes no message:
// it makes a new view of them, or fails and leaves the old one.
package compress

import (
	"context"
	"errors"
	"slices"

	"hermes/internal/config"
	"hermes/internal/store/session"
	"hermes/internal/turn"
)

// Shares of the window.
const (
	maxHead     = 0.1
	maxAfter    = 0.7  // protect_last_n gives way above this
	minHeadroom = 0.15 // between one compression and the next
	maxTrigger  = 0.85
	minFreed    = 0.05 // by a summary, while the window has room
)

const minClip = 400 // bytes

// ErrNothing says that no view would be shorter.
var ErrNothing = errors.New("there is nothing to compress: the first and last messages are kept as they are")

// Due reports whether a request of size tokens should be compressed first. What the last
// compression could not get under the threshold is left to grow a while, as each one costs a
// model call and the provider's cache.
func Due(settings config.Compression, view session.View, size, window int) bool {
	floor := float64(view.Tokens)/float64(window) + minHeadroom
	return float64(size) >= float64(window)*min(max(settings.Threshold, floor), max(settings.Threshold, maxTrigger))
}

// Job is one compression.
type Job struct {
	config.Compression
	Session    string
	View       session.View
	Messages   []turn.Message // those that View does not hide
	Fixed      int            // tokens of the system prompt and the tools
	Window     int            // in estimated tokens
	Summariser Summariser
	// Asked is set when a person wants a summary now, perhaps with a topic to favour.
	Asked bool
	Topic string
}

func (job Job) share(part float64) int { return int(part * float64(job.Window)) }

func (job Job) size(view session.View) int {
	return job.Fixed + MessageTokens(Render(view, job.Messages)...)
}

// Run shrinks old tool output, and summarises the middle if that is not enough.
func (job Job) Run(ctx context.Context) (session.View, error) {
	if len(job.Messages) == 0 {
		return job.View, ErrNothing
	}
	view := job.View
	view.Made, view.Clip = job.Messages[len(job.Messages)-1].ID, 0
	if view.Summary == "" {
		view.Head = job.head()
	} else {
		view.Pinned = job.turnStart() // the summary already holds what an earlier turn pinned
	}
	budget := min(job.share(0.05), 12_000)
	body := job.Messages[after(job.Messages, max(view.Head, view.Through)):]
	middle := body[:job.tailStart(body, view.Head, budget)]
	if len(middle) > 0 {
		view.Shrunk = max(view.Shrunk, middle[len(middle)-1].ID)
		if job.Asked || job.worthSummarising(view, middle) {
			var err error
			if view.Summary, err = job.summarise(ctx, view.Summary, middle, budget); err != nil {
				return job.View, err
			}
			view.Through, view.Pinned = middle[len(middle)-1].ID, job.turnStart()
		}
	}
	// A single result can be larger than the window.
	for clip := 4 * job.Window; job.size(view) > job.share(maxAfter) && clip >= minClip; clip = clip * 3 / 4 {
		view.Clip = clip
	}
	if view.Tokens = job.size(view); view.Tokens >= job.size(job.View) {
		return job.View, ErrNothing
	}
	return view, nil
}

// worthSummarising weighs what a summary of middle would free against the call that it costs.
func (job Job) worthSummarising(view session.View, middle []turn.Message) bool {
	size := job.size(view)
	view.Through, view.Pinned = middle[len(middle)-1].ID, job.turnStart()
	freed := size - job.size(view)
	return size > job.share(job.Threshold*0.6) && freed > job.share(minFreed) || size > job.share(maxTrigger) && freed > 0
}

// after returns the index of the first message that is newer than id.
func after(messages []turn.Message, id int64) int {
	if i := slices.IndexFunc(messages, func(m turn.Message) bool { return m.ID > id }); i >= 0 {
		return i
	}
	return len(messages)
}

// cuttable reports whether a cut before messages[i] keeps each call with its results.
func cuttable(messages []turn.Message, i int) bool {
	return i < len(messages) && messages[i].From != turn.Tool
}

// head returns the last of the opening messages that stay as they are, unless they are large.
func (job Job) head() (id int64) {
	tokens := 0
	for i, m := range job.Messages {
		if tokens += MessageTokens(m); tokens > job.share(maxHead) || job.ProtectFirstN == 0 {
			break
		}
		if cuttable(job.Messages, i+1) {
			if id = m.ID; i+1 >= job.ProtectFirstN {
				break
			}
		}
	}
	return id
}

// tailStart returns where in body the messages that stay as they are begin.
func (job Job) tailStart(body []turn.Message, head int64, summaryTokens int) int {
	room := job.share(maxAfter) - job.Fixed - summaryTokens - MessageTokens(job.Messages[:after(job.Messages, head)]...)
	wanted := job.share(job.Threshold * job.TargetRatio)
	if job.Asked {
		wanted = 0
	}
	pinned := job.turnStart()
	isPinned := func(m turn.Message) bool { return m.From == turn.User && m.ID >= pinned }
	for _, m := range job.Messages {
		if isPinned(m) {
			room -= MessageTokens(m)
		}
	}
	start, tokens := len(body), 0
	for i, m := range slices.Backward(body) {
		if !isPinned(m) {
			tokens += MessageTokens(m)
		}
		if !cuttable(body, i) {
			continue
		}
		if start < len(body) && (tokens > room || tokens > wanted && len(body)-start >= job.ProtectLastN) {
			break
		}
		start = i
	}
	return start
}

// turnStart returns the id of the message that began the latest turn, which is never summarised away.
func (job Job) turnStart() int64 {
	for _, m := range slices.Backward(job.Messages) {
		if m.From == turn.User && !m.Aside {
			return m.ID
		}
	}
	return job.Messages[len(job.Messages)-1].ID
}
