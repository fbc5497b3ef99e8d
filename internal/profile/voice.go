package profile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"hermes/internal/agent"
	"hermes/internal/llm/media"
	"hermes/internal/turn"
)

const (
	voiceKey = "voice"
	// defaultPlayer is the first that the machine has.
	defaultPlayer = `for p in pw-play paplay aplay afplay; do command -v $p >/dev/null && exec $p {input}; done; echo no player was found >&2; exit 1`
)

func (r *request) voice(context.Context) (string, error) {
	var err error
	switch _, canSpeak := media.Speaker(r.profile.Config); strings.ToLower(r.args) {
	case "", "status":
	case "off":
		err = r.profile.Sessions.SetState(r.Session(), voiceKey, "")
	case "on", "tts":
		if !canSpeak {
			return "", errNoSpeaker
		}
		err = r.profile.Sessions.SetState(r.Session(), voiceKey, "on")
	default:
		return "", errors.New("usage: /voice [on | off]")
	}
	if r.speaks(r.profile) {
		return "Replies are spoken in this session.", err
	}
	return "Replies are not spoken.", err
}

func (c *Chat) speaks(p *Profile) bool {
	if _, canSpeak := media.Speaker(p.Config); !canSpeak {
		return false
	}
	state, _ := p.Sessions.State(c.Session(), voiceKey) // a database that fails fails the turn too
	return state != ""
}

// VoiceNote returns a reply as sound if /voice is on, for a surface that cannot play it as it comes.
func (c *Chat) VoiceNote(ctx context.Context, input agent.Input, reply string) (name string, sound []byte, err error) {
	p := c.newest()
	defer p.Close()
	if !c.speaks(p) {
		return "", nil, nil
	}
	text := strings.Join(new(media.Sentences).Write(reply+"\n"), "\n")
	if text == "" {
		return "", nil, nil
	}
	return p.Speak(c.current().Charge(ctx, input.Caller), fmt.Sprintf("%.*s", media.MaxSpoken, text), "opus")
}

// aloud wraps a turn's emit so that each sentence is played on this machine as soon as it is written,
// while the next is made. The turn's last event waits for the last word.
func (c *Chat) aloud(ctx context.Context, p *Profile, caller turn.Caller, emit turn.Emit) turn.Emit {
	type clip struct {
		name  string
		sound []byte
	}
	ctx, fail := context.WithCancelCause(c.current().Charge(ctx, caller))
	// A model writes faster than anyone speaks. What does not fit here is shown and not said.
	toSay, toPlay := make(chan string, 1000), make(chan clip, 1)
	var both sync.WaitGroup
	both.Go(func() {
		defer close(toPlay)
		for sentence := range toSay {
			if ctx.Err() != nil {
				continue
			} else if name, sound, err := p.Speak(ctx, sentence, "wav"); err != nil {
				fail(err)
			} else {
				toPlay <- clip{name, sound}
			}
		}
	})
	both.Go(func() {
		for next := range toPlay {
			if _, _, err := media.Run(ctx, p.Config, cmp.Or(p.Config.TTS.Player, defaultPlayer), next.name, next.sound, ""); err != nil {
				fail(fmt.Errorf("tts.player: %w", err))
			}
		}
	})
	var sentences media.Sentences
	return func(event turn.Event) {
		piece := map[turn.EventKind]string{turn.EventText: event.Text, turn.EventToolStart: "\n", turn.EventEnd: "\n"}[event.Kind]
		if event.Kind == turn.EventRetry {
			sentences = media.Sentences{}
		}
		for _, sentence := range sentences.Write(piece) {
			select {
			case toSay <- sentence:
			default:
			}
		}
		if event.Kind == turn.EventEnd {
			close(toSay)
			both.Wait()
			if err := context.Cause(ctx); err != nil && !errors.Is(err, context.Canceled) {
				emit(turn.Event{Kind: turn.EventNotice, Text: "the reply was not spoken: " + err.Error()})
			}
			fail(nil)
		}
		emit(event)
	}
}
