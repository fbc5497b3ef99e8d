package main

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"hermes/internal/llm/llmtest"
	"hermes/internal/realtest"
	"hermes/internal/surface/gateway/platform/platformtest"
)

const tinyPNG = "\x89PNG\r\n\x1a\nrest"

func TestPicturesReachAModelThatCanSee(t *testing.T) {
	u := newUserOf(t, func(request llmtest.Request) llmtest.Reply {
		switch pictures := len(request.Messages[0].Images); {
		case request.Model == "eyes":
			return say(fmt.Sprint("I see ", pictures, " red square."))
		case pictures > 0:
			return llmtest.Reply{Status: 400, Text: "this model takes no image input"}
		}
		return obey(request)
	})
	u.write("a.png", tinyPNG)
	const look = `{"image_url":"a.png","question":"what?"}`
	contains(t, u.uses("vision_analyze", look), "auxiliary.vision", "no image input")
	u.configure("auxiliary: {vision: {model: eyes}}")
	contains(t, u.uses("vision_analyze", look), "I see 1 red square.")
	contains(t, u.run("-z", "what is this", "--image", "a.png").stdout, "I see 1 red square.")
	contains(t, u.uses("vision_analyze", `{"image_url":"`+u.home+`/.env","question":"what?"}`), "credentials")
	equal(t, u.sql("SELECT count(*) FROM go_usage WHERE task = 'vision' AND session_id IS NOT NULL"), "2")
}

// studio is an OpenAI-compatible service for pictures and sound.
func studio(t *testing.T) string {
	return site(t, func(w http.ResponseWriter, r *http.Request) {
		var asked struct {
			Model, Prompt, Size, Input, Voice string
			Format                            string `json:"response_format"`
		}
		file, header, notForm := r.FormFile("file")
		switch _ = json.NewDecoder(r.Body).Decode(&asked); {
		case r.Header.Get("Authorization") != "Bearer the-studios-key":
			http.Error(w, "no key", http.StatusUnauthorized)
		case r.URL.Path == "/v1/images/generations" && asked.Size == "1024x1536" && asked.Model == "painter":
			fmt.Fprintf(w, `{"data":[{"b64_json":%q}],"usage":{"input_tokens":5,"output_tokens":100}}`, base64.StdEncoding.EncodeToString([]byte(tinyPNG+asked.Prompt)))
		case r.URL.Path == "/v1/audio/speech" && asked.Voice != "":
			fmt.Fprint(w, "OggS ", asked.Format, " ", asked.Input)
		case r.URL.Path == "/v1/audio/transcriptions" && notForm == nil && r.FormValue("model") == "whisper-1" && strings.HasSuffix(header.Filename, ".ogg"):
			sound, _ := io.ReadAll(file)
			fmt.Fprintf(w, `{"text":%q}`, strings.TrimPrefix(string(sound), "OggS "))
		default:
			http.Error(w, "not as documented", http.StatusBadRequest)
		}
	}) + "/v1"
}

func TestMakingAPicture(t *testing.T) {
	u := newUserOf(t, obey)
	const paint = `{"prompt":"a cat","aspect_ratio":"portrait"}`
	contains(t, u.uses("image_generate", paint), "switched off")
	u.write(u.home+"/.env", "OPENAI_API_KEY=the-studios-key")
	u.configure("image_gen: {provider: openai, model: painter, base_url: " + studio(t) + "}")
	contains(t, u.uses("image_generate", paint), "401")
	u.configure("image_gen: {model: painter, price_usd: 0.04, api_key: the-studios-key, base_url: " + studio(t) + "}")
	var saved struct{ Path string }
	_ = json.Unmarshal([]byte(u.uses("image_generate", paint)), &saved)
	equal(t, u.read(saved.Path), tinyPNG+"a cat")
	equal(t, u.sql("SELECT cost_usd, output_tokens FROM go_usage WHERE task = 'image_generation'"), "0.04|100")
}

func TestVoiceNotesInChat(t *testing.T) {
	service := "{provider: openai, openai: {api_key: the-studios-key, base_url: " + studio(t) + "}}"
	b := newBot(t, "")
	b.asks(owner, "/voice on", "nothing is set up")
	b.configure("stt: " + service + "\ntts: " + service)
	b.service.Say(platformtest.Said{User: owner, FileName: "note.oga", FileData: []byte("OggS how full is the disk")})
	b.hears(b.direct(owner), "voice note", "how full is the disk")
	b.asks(owner, "/voice on", "are spoken")
	b.asks(owner, "say It is **full**.", "It is full.")
	equal(t, string(b.hears(b.direct(owner), "speech.ogg").FileData), "OggS opus It is full.")
	equal(t, b.sql("SELECT group_concat(task) FROM go_usage WHERE user = '"+owner+"@telegram'"), "transcription,speech")
}

func TestRepliesAreSpokenSentenceBySentenceAsTheyStream(t *testing.T) {
	u := newUser(t, llmtest.Reply{Text: "Hello."}, llmtest.Reply{Text: "The disk is full. It's `$(touch pwned)` again! And then", Hang: true})
	u.configure(fmt.Sprintf("tts:\n  command: tee -a %s | %s --stdin -w {output}\n  player: head -c 4 {input} >>%s", u.path("said"), realtest.Program(t, "espeak-ng"), u.path("played")))
	u.run("-z", "hello")
	u.run("-c", "-z", "/voice on")
	command := u.command("-c", "-z", "how is the disk?")
	wait := u.start(command)
	eventually(t, "two sentences are played", func() bool { return u.read("played") == "RIFFRIFF" })
	_ = command.Process.Kill()
	wait()
	equal(t, u.read("said"), "The disk is full.It's $(touch pwned) again!")
}
