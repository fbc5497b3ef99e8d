package provider

import (
	"slices"
	"strings"

	"hermes/internal/llm"
)

// builtin is a provider that is known by name.
type builtin struct {
	id      string
	aliases string // separated by spaces, like keys
	baseURL string
	urlVar  string // overrides baseURL
	keys    string // the variables that may hold its key, in order
	mode    llm.Mode
	bearer  bool // takes Authorization on the Messages wire
	keyless bool // works without a key
	manual  bool // its key has other uses, so `auto` does not take it for a choice
}

// builtins lists the providers in the order in which `auto` looks for a key.
func builtins() []builtin {
	return []builtin{
		{id: "openrouter", baseURL: "https://openrouter.ai/api/v1", urlVar: "OPENROUTER_BASE_URL", keys: "OPENROUTER_API_KEY"},
		{id: "openai-api", aliases: "openai", baseURL: "https://api.openai.com/v1", urlVar: "OPENAI_BASE_URL", keys: "OPENAI_API_KEY"},
		{id: "anthropic", aliases: "claude", baseURL: "https://api.anthropic.com", urlVar: "ANTHROPIC_BASE_URL", keys: "ANTHROPIC_API_KEY ANTHROPIC_TOKEN", mode: llm.Messages},
		{id: "gemini", aliases: "google", baseURL: "https://generativelanguage.googleapis.com/v1beta/openai", urlVar: "GEMINI_BASE_URL", keys: "GOOGLE_API_KEY GEMINI_API_KEY"},
		{id: "deepseek", baseURL: "https://api.deepseek.com/v1", urlVar: "DEEPSEEK_BASE_URL", keys: "DEEPSEEK_API_KEY"},
		{id: "zai", aliases: "glm z-ai z.ai zhipu", baseURL: "https://api.z.ai/api/paas/v4", urlVar: "GLM_BASE_URL", keys: "GLM_API_KEY ZAI_API_KEY Z_AI_API_KEY"},
		{id: "kimi-coding", aliases: "kimi moonshot", baseURL: "https://api.moonshot.ai/v1", urlVar: "KIMI_BASE_URL", keys: "KIMI_API_KEY KIMI_CODING_API_KEY"},
		{id: "kimi-coding-cn", aliases: "kimi-cn moonshot-cn", baseURL: "https://api.moonshot.cn/v1", urlVar: "KIMI_CN_BASE_URL", keys: "KIMI_CN_API_KEY"},
		{id: "minimax", baseURL: "https://api.minimax.io/anthropic", urlVar: "MINIMAX_BASE_URL", keys: "MINIMAX_API_KEY", bearer: true},
		{id: "minimax-cn", baseURL: "https://api.minimaxi.com/anthropic", urlVar: "MINIMAX_CN_BASE_URL", keys: "MINIMAX_CN_API_KEY", bearer: true},
		{id: "alibaba", aliases: "dashscope", baseURL: "https://dashscope-intl.aliyuncs.com/compatible-mode/v1", urlVar: "DASHSCOPE_BASE_URL", keys: "DASHSCOPE_API_KEY"},
		{id: "alibaba-coding-plan", baseURL: "https://coding-intl.dashscope.aliyuncs.com/v1", urlVar: "ALIBABA_CODING_PLAN_BASE_URL", keys: "ALIBABA_CODING_PLAN_API_KEY"},
		{id: "xai", aliases: "grok", baseURL: "https://api.x.ai/v1", urlVar: "XAI_BASE_URL", keys: "XAI_API_KEY"},
		{id: "xiaomi", aliases: "mimo", baseURL: "https://api.xiaomimimo.com/v1", urlVar: "XIAOMI_BASE_URL", keys: "XIAOMI_API_KEY"},
		{id: "stepfun", baseURL: "https://api.stepfun.com/v1", urlVar: "STEPFUN_BASE_URL", keys: "STEPFUN_API_KEY"},
		{id: "tencent-tokenhub", baseURL: "https://tokenhub.tencentmaas.com/v1", urlVar: "TOKENHUB_BASE_URL", keys: "TOKENHUB_API_KEY"},
		{id: "nvidia", baseURL: "https://integrate.api.nvidia.com/v1", urlVar: "NVIDIA_BASE_URL", keys: "NVIDIA_API_KEY"},
		{id: "ollama-cloud", baseURL: "https://ollama.com/v1", urlVar: "OLLAMA_BASE_URL", keys: "OLLAMA_API_KEY"},
		{id: "lmstudio", aliases: "lm-studio", baseURL: "http://localhost:1234/v1", urlVar: "LM_BASE_URL", keys: "LM_API_KEY", keyless: true},
		{id: "opencode-zen", baseURL: "https://opencode.ai/zen/v1", urlVar: "OPENCODE_ZEN_BASE_URL", keys: "OPENCODE_ZEN_API_KEY"},
		{id: "opencode-go", baseURL: "https://opencode.ai/zen/go/v1", urlVar: "OPENCODE_GO_BASE_URL", keys: "OPENCODE_GO_API_KEY"},
		{id: "kilocode", baseURL: "https://api.kilo.ai/api/gateway", urlVar: "KILOCODE_BASE_URL", keys: "KILOCODE_API_KEY"},
		{id: "ai-gateway", aliases: "vercel", baseURL: "https://ai-gateway.vercel.sh/v1", urlVar: "AI_GATEWAY_BASE_URL", keys: "AI_GATEWAY_API_KEY"},
		{id: "arcee", baseURL: "https://api.arcee.ai/api/v1", urlVar: "ARCEE_BASE_URL", keys: "ARCEEAI_API_KEY"},
		{id: "gmi", baseURL: "https://api.gmi-serving.com/v1", urlVar: "GMI_BASE_URL", keys: "GMI_API_KEY"},
		{id: "novita", baseURL: "https://api.novita.ai/openai/v1", urlVar: "NOVITA_BASE_URL", keys: "NOVITA_API_KEY"},
		{id: "azure-foundry", urlVar: "AZURE_FOUNDRY_BASE_URL", keys: "AZURE_FOUNDRY_API_KEY", bearer: true},
		{id: "huggingface", aliases: "hf", baseURL: "https://router.huggingface.co/v1", urlVar: "HF_BASE_URL", keys: "HF_TOKEN", manual: true},
		{id: "copilot", baseURL: "https://api.githubcopilot.com", urlVar: "COPILOT_API_BASE_URL", keys: "COPILOT_GITHUB_TOKEN GH_TOKEN GITHUB_TOKEN", manual: true},
	}
}

// Keys that start with sk-kimi- work only at this address.
const kimiCodingURL = "https://api.kimi.com/coding/v1"

func findBuiltin(name string) (builtin, bool) {
	for _, b := range builtins() {
		if b.id == name || slices.Contains(strings.Fields(b.aliases), name) {
			return b, true
		}
	}
	return builtin{}, false
}

// isCustom reports whether name stands for "the server at model.base_url".
func isCustom(name string) bool {
	return slices.Contains([]string{"custom", "local", "ollama", "vllm", "llamacpp", "llama.cpp", "llama-cpp"}, name)
}

// unsupported says what a provider needs that this program lacks, or "".
func unsupported(name string) string {
	switch name {
	case "nous", "openai-codex", "qwen-oauth", "minimax-oauth", "xai-oauth", "google-gemini-cli", "copilot-acp":
		return "an OAuth sign-in"
	case "bedrock":
		return "the AWS Converse API"
	}
	return ""
}
