package agent

import (
	"slices"

	"hermes/internal/guard/secret"
	"hermes/internal/turn"
)

// maskMessage masks what a model wrote, except its signed reasoning, which must go back unchanged.
func maskMessage(masker *secret.Masker, message turn.Message) turn.Message {
	message.Text, message.Reasoning.Text = masker.Mask(message.Text), masker.Mask(message.Reasoning.Text)
	message.Calls = slices.Clone(message.Calls)
	for i, call := range message.Calls {
		message.Calls[i].Arguments = masker.MaskJSON(call.Arguments)
	}
	return message
}

// maskEvents masks the text of events, also a secret that is split over several of them.
func maskEvents(masker *secret.Masker, emit turn.Emit) turn.Emit {
	stream, streaming := masker.Stream(), turn.EventText
	pass := func(text string) {
		if text != "" {
			emit(turn.Event{Kind: streaming, Text: text})
		}
	}
	return func(event turn.Event) {
		if event.Kind != streaming {
			// What a failed attempt left unfinished may be the start of a secret.
			if held := stream.Flush(); event.Kind != turn.EventRetry {
				pass(held)
			}
		}
		if event.Kind == turn.EventText || event.Kind == turn.EventReasoning {
			streaming = event.Kind
			pass(stream.Write(event.Text))
			return
		}
		event.Text = masker.Mask(event.Text)
		emit(event)
	}
}
