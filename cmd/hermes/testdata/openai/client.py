"""Drives the API with the official client. It reads OPENAI_BASE_URL and OPENAI_API_KEY."""
import re

import openai

client = openai.OpenAI(_strict_response_validation=True)
PICTURE = "data:image/png;base64,iVBORw0KGgo="


def user(content):
    return {"role": "user", "content": content}


def fails(kind, action):
    try:
        action()
    except kind as error:
        return error
    raise AssertionError(f"no {kind.__name__}")


[model] = [model.id for model in client.models.list()]
assert client.models.retrieve(model).id == "hermes-agent"
assert fails(openai.AuthenticationError, client.with_options(api_key="wrong").models.list).code == "invalid_api_key"

chat = client.chat.completions
history = [user("run export WORD=python")]
first = chat.create(model=model, messages=history)
assert first.choices[0].finish_reason == "stop" and first.usage.total_tokens == 2 * 17, first
assert first.usage.prompt_tokens_details.cached_tokens == 2 * 4, first

history += [first.choices[0].message, user("run echo $WORD-$((6*7))")]
chunks = list(chat.create(model=model, messages=history, stream=True))
text = "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
assert "python-42" in text, text
assert [chunk.status for chunk in chunks if hasattr(chunk, "tool")] == ["running", "completed"], chunks

history += [{"role": "assistant", "content": text}, user("run mkdir -p a/b; rm -rf a; echo $WORD-gone")]
with chat.stream(model=model, messages=history, stream_options={"include_usage": True}) as stream:
    question = stream.get_final_completion().choices[0].message.content
history += [{"role": "assistant", "content": question}, user(re.search("approve [0-9a-f]+", question)[0])]
with chat.stream(model=model, messages=history, stream_options={"include_usage": True}) as stream:
    done = stream.get_final_completion()
assert "python-gone" in done.choices[0].message.content and done.usage.completion_tokens == 2 * 3, done

seen = chat.create(model=model, messages=[user([{"type": "text", "text": "see"}, {"type": "image_url", "image_url": {"url": PICTURE}}])])
assert seen.choices[0].message.content == PICTURE, seen
file = {"type": "file", "file": {"file_id": "file-1"}}
assert fails(openai.BadRequestError, lambda: chat.create(model=model, messages=[user([file])])).code == "unsupported_content_type"

fails(openai.InternalServerError, lambda: chat.create(model=model, messages=[user("run echo once >> python.txt # then fail")]))
error = fails(openai.APIError, lambda: list(chat.create(model=model, messages=[user("run true # then fail")], stream=True)))
assert "the model gave up" in error.message, error

responses = client.responses
made = responses.create(model=model, input="run export WORD=response", instructions="Be brief.")
assert [item.type for item in made.output] == ["function_call", "function_call_output", "message"], made
assert "export WORD" in made.output[0].arguments and made.usage.output_tokens == 2 * 3, made
with responses.stream(model=model, input="run echo $WORD-$((6*7))", previous_response_id=made.id) as stream:
    text = "".join(event.delta for event in stream if event.type == "response.output_text.delta")
    second = stream.get_final_response()
assert "response-42" in text and second.output_text == text == responses.retrieve(second.id).output_text, second
responses.delete(second.id)
fails(openai.NotFoundError, lambda: responses.retrieve(second.id))

seen = responses.create(model=model, input=[user([{"type": "input_text", "text": "see"}, {"type": "input_image", "image_url": PICTURE}])])
assert seen.output_text == PICTURE, seen
last = list(responses.create(model=model, input="run true # then fail", stream=True))[-1]
assert last.type == "response.failed" and "the model gave up" in last.response.error.message, last
print("all done")
