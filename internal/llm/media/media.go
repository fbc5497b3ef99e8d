// Package media calls OpenAI-compatible endpoints for pictures and sound, or a command of the user's in their place.
package media

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"mime/multipart"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"hermes/internal/config"
	"hermes/internal/host"
	"hermes/internal/host/local"
	"hermes/internal/host/shell"
	"hermes/internal/llm/provider"
	"hermes/internal/turn"
)

const commandTimeout = 5 * time.Minute

// Service is one endpoint or command.
type Service struct {
	config.MediaService
	Provider string
	command  string
	cfg      *config.Config
}

// find fills in what is known of a provider. A vendor's key goes only to that vendor's address.
func find(cfg *config.Config, name string, settings config.MediaService, models map[string]string) (s Service, ok bool) {
	name = strings.ToLower(name)
	vendor := map[string][3]string{
		"openai":  {"https://api.openai.com/v1", "VOICE_TOOLS_OPENAI_KEY", "OPENAI_API_KEY"},
		"groq":    {"https://api.groq.com/openai/v1", "GROQ_API_KEY"},
		"mistral": {"https://api.mistral.ai/v1", "MISTRAL_API_KEY"},
	}[name]
	s = Service{MediaService: settings, Provider: cmp.Or(name, "custom"), cfg: cfg}
	s.BaseURL, s.Model = strings.TrimRight(cmp.Or(s.BaseURL, vendor[0]), "/"), cmp.Or(s.Model, models[name])
	if s.BaseURL == vendor[0] {
		s.APIKey = cmp.Or(s.APIKey, cfg.Var(vendor[1]), cfg.Var(vendor[2]))
	}
	return s, s.BaseURL != "" && s.Model != ""
}

func findVoice(cfg *config.Config, settings config.Voice, models map[string]string) (Service, bool) {
	if settings.Command != "" {
		return Service{MediaService: config.MediaService{Model: "command"}, Provider: "local", command: settings.Command, cfg: cfg}, settings.Enabled
	}
	if strings.EqualFold(settings.Provider, "openai") {
		settings.MediaService = cmp.Or(settings.MediaService, settings.OpenAI)
	}
	s, ok := find(cfg, settings.Provider, settings.MediaService, models)
	return s, ok && settings.Enabled
}

// Painter returns the service for pictures, if one is set up. Listener and Speaker do so for speech.
func Painter(cfg *config.Config) (Service, bool) {
	return find(cfg, cfg.ImageGen.Provider, cfg.ImageGen.MediaService, nil)
}

func Listener(cfg *config.Config) (Service, bool) {
	return findVoice(cfg, cfg.STT, map[string]string{"openai": "whisper-1", "groq": "whisper-large-v3-turbo", "mistral": "voxtral-mini-latest"})
}

func Speaker(cfg *config.Config) (Service, bool) {
	return findVoice(cfg, cfg.TTS.Voice, map[string]string{"openai": "gpt-4o-mini-tts"})
}

// Free reports whether the service is a command on this machine.
func (s Service) Free() bool { return s.command != "" }

// Host names the service without any credential in its address.
func (s Service) Host() string {
	if address, err := url.Parse(s.BaseURL); err == nil {
		return address.Host
	}
	return ""
}

func (s Service) post(ctx context.Context, path, contentType string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.BaseURL+path, bytes.NewReader(body))
	if err != nil {
		return nil, errors.New("base_url is not an address")
	}
	if request.Header.Set("Content-Type", contentType); s.APIKey != "" {
		request.Header.Set("Authorization", "Bearer "+s.APIKey)
	}
	return provider.Call(s.cfg, s.Proxy, request)
}

// tokens is the usage that some of these endpoints report.
type tokens struct {
	Input  int `json:"input_tokens"`
	Output int `json:"output_tokens"`
}

// Picture is its bytes, or else where they are.
type Picture struct {
	Data []byte `json:"b64_json"`
	URL  string `json:"url"`
}

// Paint makes one picture. Shape is landscape, square or portrait.
func (s Service) Paint(ctx context.Context, prompt, shape string) (Picture, turn.Usage, error) {
	long := "1536"
	if strings.HasPrefix(s.Model, "dall-e-3") {
		long = "1792"
	}
	size := map[string]string{"landscape": long + "x1024", "portrait": "1024x" + long}[shape]
	body, _ := json.Marshal(map[string]string{"model": s.Model, "prompt": prompt, "size": cmp.Or(size, "1024x1024")}) // only strings
	body, err := s.post(ctx, "/images/generations", "application/json", body)
	var reply struct {
		Data  []Picture
		Usage tokens
	}
	if err == nil && (json.Unmarshal(body, &reply) != nil || len(reply.Data) == 0 || len(reply.Data[0].Data)+len(reply.Data[0].URL) == 0) {
		err = errors.New("its reply holds no picture")
	}
	return append(reply.Data, Picture{})[0], turn.Usage{Input: reply.Usage.Input, Output: reply.Usage.Output, Cost: s.Price}, err
}

// Transcribe returns the words in a sound file. Its name tells its format.
func (s Service) Transcribe(ctx context.Context, name string, sound []byte) (string, turn.Usage, error) {
	// Telegram's name for a voice note is one that not every endpoint takes.
	name = "voice" + strings.Replace(strings.ToLower(filepath.Ext(name)), ".oga", ".ogg", 1)
	if s.Free() {
		printed, _, err := Run(ctx, s.cfg, s.command, name, sound, "")
		return printed, turn.Usage{}, err
	}
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	file, _ := form.CreateFormFile("file", name) // writing to memory does not fail
	_, _ = file.Write(sound)
	_ = errors.Join(form.WriteField("model", s.Model), form.Close())
	encoded, err := s.post(ctx, "/audio/transcriptions", form.FormDataContentType(), body.Bytes())
	var reply struct {
		Text  *string
		Usage tokens
	}
	if err == nil && (json.Unmarshal(encoded, &reply) != nil || reply.Text == nil) {
		err = errors.New("its reply holds no text")
	}
	return strings.TrimSpace(*cmp.Or(reply.Text, new(""))), turn.Usage{Input: reply.Usage.Input, Output: reply.Usage.Output, Cost: s.Price}, err
}

// Speak returns text as sound, and a name for that. Format is opus, mp3 or wav.
func (s Service) Speak(ctx context.Context, text, format string) (name string, sound []byte, _ turn.Usage, err error) {
	if s.Free() {
		name = "speech." + strings.Replace(cmp.Or(s.cfg.TTS.Format, "wav"), "opus", "ogg", 1)
		_, sound, err = Run(ctx, s.cfg, s.command, "text.txt", []byte(text), name)
	} else {
		format = cmp.Or(s.cfg.TTS.Format, format)
		body, _ := json.Marshal(struct { // only strings and a number
			Model  string  `json:"model"`
			Input  string  `json:"input"`
			Voice  string  `json:"voice"`
			Format string  `json:"response_format"`
			Speed  float64 `json:"speed"`
		}{s.Model, text, cmp.Or(s.Speaker, "alloy"), format, s.cfg.TTS.Speed})
		name = "speech." + strings.Replace(format, "opus", "ogg", 1)
		sound, err = s.post(ctx, "/audio/speech", "application/json", body)
	}
	if err == nil && len(sound) == 0 {
		err = errors.New("it made no sound")
	}
	characters := len([]rune(text))
	return name, sound, turn.Usage{Input: characters / 4, Cost: s.Price * float64(characters) / 1e6}, err
}

// Run runs a command of the user's on this machine. Its input is in the file {input} and on standard input,
// so nothing that anyone has said becomes part of the command. It returns what that prints, and the file {output}.
func Run(ctx context.Context, cfg *config.Config, command, inputName string, input []byte, outputName string) (printed string, output []byte, err error) {
	dir, err := os.MkdirTemp("", "hermes-voice-")
	if err != nil {
		return "", nil, err
	}
	defer os.RemoveAll(dir)
	in, out, log := filepath.Join(dir, inputName), filepath.Join(dir, outputName), filepath.Join(dir, "stderr")
	if err := os.WriteFile(in, input, 0o600); err != nil {
		return "", nil, err
	}
	sh, stdout := shell.New(local.New(cfg.ChildEnv()), dir, nil), shell.NewOutput(1<<20)
	defer sh.Close()
	command = strings.NewReplacer("{input}", host.Quote(in), "{output}", host.Quote(out)).Replace(command)
	result, err := sh.Run(ctx, shell.Request{Command: "{ " + command + "\n} <" + host.Quote(in) + " 2>" + host.Quote(log), Output: stdout, Timeout: commandTimeout})
	if err = cmp.Or(err, result.Stopped); err == nil && result.ExitCode != 0 {
		said, _ := os.ReadFile(log) // it only adds detail
		err = fmt.Errorf("the command exited with %d: %s", result.ExitCode, shell.Plain(string(said[max(0, len(said)-500):])))
	} else if err == nil && outputName != "" {
		if output, err = os.ReadFile(out); err != nil {
			err = errors.New("the command wrote no {output}")
		}
	}
	return strings.TrimSpace(stdout.String()), output, err
}
