package telegram

import "encoding/json"

// These hold only the fields that are used, so that nothing new in the Bot API makes an update unreadable.

type answer struct {
	OK          bool            `json:"ok"`
	Result      json.RawMessage `json:"result"`
	Code        int             `json:"error_code"`
	Description string          `json:"description"`
	Parameters  struct {
		RetryAfter int   `json:"retry_after"`
		MigrateTo  int64 `json:"migrate_to_chat_id"`
	} `json:"parameters"`
}

type update struct {
	ID          int64    `json:"update_id"`
	Message     *message `json:"message"`
	ChannelPost *message `json:"channel_post"`
	Click       *struct {
		ID      string   `json:"id"`
		From    user     `json:"from"`
		Message *message `json:"message"`
		Data    string   `json:"data"`
	} `json:"callback_query"`
}

func wantedUpdates() []string { return []string{"message", "channel_post", "callback_query"} }

type user struct {
	ID        int64  `json:"id"`
	IsBot     bool   `json:"is_bot"`
	FirstName string `json:"first_name"`
	LastName  string `json:"last_name"`
	Username  string `json:"username"`
}

type chat struct {
	ID    int64  `json:"id"`
	Type  string `json:"type"`
	Title string `json:"title"`
}

type message struct {
	ID         int64    `json:"message_id"`
	ThreadID   int64    `json:"message_thread_id"`
	InTopic    bool     `json:"is_topic_message"`
	From       *user    `json:"from"`
	SenderChat *chat    `json:"sender_chat"`
	Chat       chat     `json:"chat"`
	ReplyTo    *message `json:"reply_to_message"`
	Quote      struct {
		Text string `json:"text"`
	} `json:"quote"`
	TopicCreated *struct{} `json:"forum_topic_created"`

	Text            string   `json:"text"`
	Entities        []entity `json:"entities"`
	Caption         string   `json:"caption"`
	CaptionEntities []entity `json:"caption_entities"`

	Photo     []file `json:"photo"` // in rising sizes
	Document  *file  `json:"document"`
	Voice     *file  `json:"voice"`
	Audio     *file  `json:"audio"`
	Video     *file  `json:"video"`
	VideoNote *file  `json:"video_note"`
	Sticker   struct {
		Emoji string `json:"emoji"`
	} `json:"sticker"`
	Location *struct {
		Latitude  float64 `json:"latitude"`
		Longitude float64 `json:"longitude"`
	} `json:"location"`
}

// entity counts in UTF-16 units.
type entity struct {
	Type   string `json:"type"`
	Offset int    `json:"offset"`
	Length int    `json:"length"`
	URL    string `json:"url"`
	User   user   `json:"user"`
}

type file struct {
	ID   string `json:"file_id"`
	Name string `json:"file_name,omitempty"`
	Size int64  `json:"file_size,omitempty"`
	Path string `json:"file_path,omitempty"`
}

// posting is the parameters of the methods that act on a chat.
type posting struct {
	Chat      string `json:"chat_id"`
	Thread    int64  `json:"message_thread_id,omitempty"`
	MessageID int64  `json:"message_id,omitempty"`
	Text      string `json:"text,omitempty"`
	ParseMode string `json:"parse_mode,omitempty"`
	Reply     struct {
		MessageID int64 `json:"message_id"`
		EvenGone  bool  `json:"allow_sending_without_reply"`
	} `json:"reply_parameters,omitzero"`
	Preview struct {
		Disabled bool `json:"is_disabled"`
	} `json:"link_preview_options,omitzero"`
	Keyboard struct {
		Rows [][]button `json:"inline_keyboard"`
	} `json:"reply_markup,omitzero"`
	Action   string     `json:"action,omitempty"`
	Reaction []reaction `json:"reaction,omitzero"`
}

type button struct {
	Text string `json:"text"`
	Data string `json:"callback_data"`
}

type reaction struct {
	Type  string `json:"type"`
	Emoji string `json:"emoji"`
}

type command struct {
	Name        string `json:"command"`
	Description string `json:"description"`
}
