package profile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"hermes/internal/agent"
	"hermes/internal/llm"
	"hermes/internal/llm/media"
	"hermes/internal/llm/route"
	"hermes/internal/store/usage"
	"hermes/internal/turn"
)

// Look puts a question about a picture to the model of auxiliary.vision, or else to the main one.
func (p *Profile) Look(ctx context.Context, image turn.Image, question string) (string, error) {
	if p.Config.Model.SupportsVision == "off" && !p.Config.Auxiliary.Vision.Named() {
		return "", errors.New("the model cannot see pictures; name one that can in auxiliary.vision")
	}
	model, err := p.lateModel("vision")
	if err != nil {
		return "", err
	}
	reply, err := model.Complete(ctx, route.Call{Task: "vision", Whole: true, Request: llm.Request{
		Messages: []turn.Message{{From: turn.User, Text: p.Mask(question), Images: []turn.Image{image}}},
	}})
	if err != nil {
		return "", fmt.Errorf("the picture could not be looked at (auxiliary.vision names a model for that): %w", err)
	}
	return reply.Message.Text, nil
}

// describes reports whether pictures reach the main model as words.
func (p *Profile) describes() bool {
	cfg := p.Config
	return cfg.Agent.ImageInputMode == "text" || cfg.Agent.ImageInputMode != "native" &&
		(cfg.Model.SupportsVision == "off" || cfg.Model.SupportsVision == "" && cfg.Auxiliary.Vision.Named())
}

// metered holds a call to a media service to the budgets, and puts it on the account of ctx.
func (p *Profile) metered(ctx context.Context, task string, service media.Service, call func() (turn.Usage, error)) error {
	account, priced := route.AccountOf(ctx), service.Free() || service.Price > 0
	if err := p.Usage.Admit(p.Config.Budgets, account, service.Model, func() bool { return priced }, time.Now().In(p.Config.Location())); err != nil {
		return err
	}
	used, err := call()
	if err != nil {
		return p.agent.Masker.Error(fmt.Errorf("%s (%s): %w", task, cmp.Or(service.Host(), "a command"), err))
	}
	p.Usage.Record(usage.Call{
		Account: account, Task: task, Provider: service.Provider, Model: service.Model, Usage: used, PricedBy: map[bool]string{true: usage.ByConfig}[priced],
	})
	return p.DB.Flush()
}

// Paint implements mediatool.Studio.
func (p *Profile) Paint(ctx context.Context, prompt, shape string) (picture media.Picture, err error) {
	service, _ := media.Painter(p.Config) // or there would be no tool
	err = p.metered(ctx, "image_generation", service, func() (used turn.Usage, err error) {
		picture, used, err = service.Paint(ctx, p.Mask(prompt), shape)
		return used, err
	})
	return picture, err
}

var errNoSpeaker = errors.New("nothing is set up to speak: set tts.command, or tts.provider to openai; see docs/media.md")

// Speak implements mediatool.Studio.
func (p *Profile) Speak(ctx context.Context, text, format string) (name string, sound []byte, err error) {
	service, on := media.Speaker(p.Config)
	if !on {
		return "", nil, errNoSpeaker
	}
	err = p.metered(ctx, "speech", service, func() (used turn.Usage, err error) {
		name, sound, used, err = service.Speak(ctx, p.Mask(text), format)
		return used, err
	})
	return name, sound, err
}

// Transcribe returns the words of a voice note that the caller sent.
func (c *Chat) Transcribe(ctx context.Context, input agent.Input, name string, sound []byte) (text string, err error) {
	p := c.newest()
	defer p.Close()
	service, on := media.Listener(p.Config)
	if !on {
		return "", errors.New("nothing is set up to transcribe: set stt.command or stt.provider; see docs/media.md")
	}
	ctx = c.current().Charge(ctx, input.Caller)
	err = p.metered(ctx, "transcription", service, func() (used turn.Usage, err error) {
		text, used, err = service.Transcribe(ctx, name, sound)
		return used, err
	})
	return text, err
}
