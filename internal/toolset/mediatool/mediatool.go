// Package mediatool is vision_analyze, image_generate and text_to_speech.
package mediatool

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"hermes/internal/config"
	"hermes/internal/guard/quote"
	"hermes/internal/llm/media"
	"hermes/internal/tool"
	"hermes/internal/tool/fetch"
	"hermes/internal/turn"
)

var (
	//go:embed vision_analyze.md
	visionDescription string
	//go:embed image_generate.md
	paintDescription string
	//go:embed text_to_speech.md
	speechDescription string
)

// Studio makes the metered calls.
type Studio interface {
	Look(ctx context.Context, image turn.Image, question string) (string, error)
	Paint(ctx context.Context, prompt, shape string) (media.Picture, error)
	Speak(ctx context.Context, text, format string) (name string, sound []byte, err error)
}

type toolset struct {
	cfg *config.Config
	Studio
}

// Tools returns vision_analyze, and the others if their services are set up.
func Tools(cfg *config.Config, studio Studio) []tool.Tool {
	t := toolset{cfg, studio}
	tools := []tool.Tool{tool.New("vision", "vision_analyze", visionDescription, t.analyze)}
	if _, on := media.Painter(cfg); on {
		tools = append(tools, tool.New("image_gen", "image_generate", paintDescription, t.generate))
	}
	if _, on := media.Speaker(cfg); on {
		tools = append(tools, tool.New("tts", "text_to_speech", speechDescription, t.speak))
	}
	for i := range tools {
		tools[i].OnDemand = true
	}
	return tools
}

type visionArgs struct {
	Source   string `json:"image_url" jsonschema:"address or path"`
	Question string `json:"question"`
}

func (t toolset) download(ctx context.Context, env *tool.Env, address string) ([]byte, error) {
	guard, guardErr := fetch.GuardFor(t.cfg, env.Caller)
	target, err := fetch.Parse(address)
	if err := errors.Join(guardErr, err); err != nil {
		return nil, err
	}
	page, err := guard.Get(ctx, target)
	return page.Body, err
}

func (t toolset) analyze(ctx context.Context, env *tool.Env, args visionArgs) (_ tool.Call, err error) {
	effect := tool.Effect{Kind: tool.Fetch, Target: args.Source}
	if !strings.Contains(args.Source, "://") {
		effect, err = env.Locate(ctx, args.Source)
	}
	return tool.Call{Summary: args.Source, Effects: []tool.Effect{effect}, Run: func(ctx context.Context) (_ any, err error) {
		var data []byte
		if effect.Kind == tool.Fetch {
			data, err = t.download(ctx, env, args.Source)
		} else {
			data, err = env.ReadFile(ctx, effect, fetch.MaxBytes)
		}
		image, isImage := turn.ImageOf(data)
		if err != nil || !isImage {
			return nil, cmp.Or(err, errors.New("it is not a PNG, JPEG, GIF or WebP picture"))
		}
		answer, err := t.Look(ctx, image, args.Question)
		return struct {
			Analysis string `json:"analysis"`
		}{answer}, err
	}}, err
}

type saved struct {
	Path string `json:"path"`
	Tag  string `json:"to_send_it_reply"`
}

func save(ctx context.Context, env *tool.Env, name string, data []byte) (any, error) {
	path, err := env.Deposit(ctx, name, data)
	return saved{path, "MEDIA:" + path}, err
}

type paintArgs struct {
	Prompt string `json:"prompt"`
	Shape  string `json:"aspect_ratio,omitempty" jsonschema:"landscape (default), square or portrait"`
}

func (t toolset) generate(_ context.Context, env *tool.Env, args paintArgs) (tool.Call, error) {
	if args.Shape = cmp.Or(args.Shape, "landscape"); strings.TrimSpace(args.Prompt) == "" || !slices.Contains([]string{"landscape", "square", "portrait"}, args.Shape) {
		return tool.Call{}, errors.New("give a prompt, and landscape, square or portrait")
	}
	return tool.Call{Summary: quote.OneLine(args.Prompt, 200), Effects: []tool.Effect{{Kind: tool.Change}}, Run: func(ctx context.Context) (any, error) {
		picture, err := t.Paint(ctx, args.Prompt, args.Shape)
		if err == nil && len(picture.Data) == 0 {
			picture.Data, err = t.download(ctx, env, picture.URL)
		}
		kind, isImage := strings.CutPrefix(http.DetectContentType(picture.Data), "image/")
		if err != nil || !isImage {
			return nil, cmp.Or(err, fmt.Errorf("the service sent %s, and no picture", kind))
		}
		return save(ctx, env, "picture."+kind, picture.Data)
	}}, nil
}

type speechArgs struct {
	Text string `json:"text"`
}

func (t toolset) speak(_ context.Context, env *tool.Env, args speechArgs) (tool.Call, error) {
	if length := len([]rune(strings.TrimSpace(args.Text))); length == 0 || length > media.MaxSpoken {
		return tool.Call{}, fmt.Errorf("give 1 to %d characters", media.MaxSpoken)
	}
	return tool.Call{Summary: quote.OneLine(args.Text, 200), Effects: []tool.Effect{{Kind: tool.Change}}, Run: func(ctx context.Context) (any, error) {
		name, sound, err := t.Speak(ctx, args.Text, "opus")
		if err != nil {
			return nil, err
		}
		return save(ctx, env, name, sound)
	}}, nil
}
