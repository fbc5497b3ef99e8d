package secret

import (
	"encoding/json"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"hermes/internal/proptest"
)

// The samples are joined here so that no scanner takes this file for a leak.
const (
	random  = "Zq8Xw2Lm5Rt7Yb3Nc6Vd9Kf4Hg1Js0Pa"
	keyLine = random + random
	pem     = "-----BEGIN OPENSSH " + "PRIVATE KEY-----\n" + keyLine + "\n" + keyLine + "\nAb==\n-----END OPENSSH PRIVATE KEY-----"
)

func known() *Masker {
	return New([]string{"correct horse", `p"w\d&1234`, "horse battery", "口令口令口令"})
}

func TestSecretsAreHidden(t *testing.T) {
	for text, want := range map[string]string{
		"a correct horse battery b":                                         "a * b",
		`p"w\d&1234 p%22w%5Cd%261234 p\"w\\d&1234`:                          "* * *",
		"是口令口令口令。":                                                          "是*。",
		"KEY=sk-" + random + ";":                                            "KEY=*;",
		"密钥ghp_" + random + "。":                                             "密钥*。",
		"AKIA" + "IOSFODNN7EXAMPLE":                                         "*",
		"Authorization: Bearer " + random + ".a/b= x":                       "Authorization: Bearer * x",
		"/bot123456789:AA" + random + "z/getMe":                             "/bot123456789:*/getMe",
		"eyJ" + random + ".eyJ" + random + "." + random:                     "*",
		"postgres://app:s3cr@t-pass@db:5432/x":                              "postgres://app:*@db:5432/x",
		pem + " after":                                                      "-----BEGIN OPENSSH PRIVATE KEY-----\n*\n-----END OPENSSH PRIVATE KEY----- after",
		"-----BEGIN " + "PRIVATE KEY----- " + keyLine + "\nhalt\n-----END ": "-----BEGIN PRIVATE KEY----- *\nhalt\n-----END ",
		"1|-----BEGIN " + "PRIVATE KEY-----\n2|" + keyLine:                  "1|-----BEGIN PRIVATE KEY-----\n2|*",
	} {
		if got := strings.ReplaceAll(known().Mask(text), Placeholder, "*"); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
}

func TestOrdinaryTextIsLeftAlone(t *testing.T) {
	for _, text := range []string{
		"sk-ssh-ed25519-cert-v01@openssh.com", "npm_config_fetch_retry_maxtimeout", "disk-" + random, "hf_hub_download_with_retries",
		"sha256:9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08", "Bearer $TOKEN", "Bearer YOUR_ACCESS_TOKEN_GOES_HERE",
		"postgres://app:$DB_PASSWORD@db/x", "mysql://user:password@host", "https://example.org:8443/a@b", "ssh://git@example.org:2222",
		`if s == "-----BEGIN PRIVATE KEY-----" { return }`, "-----BEGIN CERTIFICATE-----\n" + keyLine + "\n-----END CERTIFICATE-----",
	} {
		if got := known().Mask(text); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func prose() *rapid.Generator[string] {
	parts := rapid.SampledFrom([]string{" ", "\n", "word", "备份", `"`, `\`, "Bearer ", random, "sk-", "correct horse", " battery", "correct ",
		`p"w\d&1234`, "口令", pem, "-----BEGIN ", "https://u:", "@h", "123456789:AA", "."})
	return rapid.Custom(func(t *rapid.T) string { return strings.Join(rapid.SliceOfN(parts, 0, 12).Draw(t, "parts"), "") })
}

func TestAStreamMasksLikeTheWholeText(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		text, stream, shown := prose().Draw(t, "text"), known().Stream(), ""
		for rest := []rune(text); len(rest) > 0; {
			n := rapid.IntRange(1, min(len(rest), 30)).Draw(t, "piece")
			shown += stream.Write(string(rest[:n]))
			rest = rest[n:]
		}
		if shown += stream.Flush(); shown != known().Mask(text) {
			t.Fatalf("streamed %q, want %q", shown, known().Mask(text))
		}
	})
}

func TestAStreamHoldsLittleBack(t *testing.T) {
	if got := known().Stream().Write("磁盘已满。The disk is fu"); got != "磁盘已满。The disk is " {
		t.Errorf("got %q", got)
	}
}

func TestJSONIsMaskedAsItReads(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		text := prose().Draw(t, "text")
		encoded, _ := json.Marshal([]string{text})
		var got []string
		if err := json.Unmarshal([]byte(known().MaskJSON(string(encoded))), &got); err != nil || got[0] != known().Mask(text) {
			t.Fatalf("got %q, %v", got, err)
		}
	})
	if got := known().MaskJSON(`{"cut":"correct horse`); strings.Contains(got, "horse") {
		t.Errorf("got %q", got)
	}
}

func FuzzAKnownSecretNeverGetsThrough(f *testing.F) {
	const value = "hunter2-hunter2"
	f.Add("key=sk-abcdefghijklmnopqrstuvwxyz ", "\n-----BEGIN PRIVATE KEY-----", uint8(3))
	masker := New([]string{value})
	f.Fuzz(func(t *testing.T, before, after string, size uint8) {
		text, stream, streamed := before+value+after, masker.Stream(), ""
		for rest := text; rest != ""; rest = rest[min(len(rest), int(size)+1):] {
			streamed += stream.Write(rest[:min(len(rest), int(size)+1)])
		}
		quoted, _ := json.Marshal(text)
		masked := masker.MaskJSON(string(quoted))
		if all := masker.Mask(text) + "|" + streamed + stream.Flush() + "|" + masked; strings.Contains(all, value) || !json.Valid([]byte(masked)) {
			t.Fatalf("%q gave %q", text, all)
		}
	})
}
