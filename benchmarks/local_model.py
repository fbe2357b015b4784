"""A small model behind OpenAI's chat route, on one CPU thread, that obeys a structural tag as vLLM does.

    python benchmarks/local_model.py HuggingFaceTB/SmolLM2-360M-Instruct --port 8500

It needs torch, transformers and xgrammar, but not ToolGuard. Calls are written in the `qwen_3` syntax.
"""

import argparse
import copy
import json
import re
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any

import torch
import xgrammar
from transformers import AutoModelForCausalLM, AutoTokenizer, DynamicCache

# Lenient, so that a malformed call reaches the client as a call and not as prose.
_CALL = re.compile(
    r'<tool_call>\s*\{\s*"name":\s*"([^"]*)",?\s*(?:"arguments":)?(.*?)\}?\s*(?:</tool_call>|(?=<tool_call>)|\Z)',
    re.DOTALL,
)
_INSTRUCTIONS = "Answer the request by calling the tools that fit it. If none fits, say so."


def _tool(name: str, description: str, **types: str) -> dict[str, Any]:
    properties = {key: {"type": kind} for key, kind in types.items()}
    parameters = {"type": "object", "properties": properties, "required": list(types)}
    return {"name": name, "description": description, "parameters": parameters}


# A model of this size was not trained to call tools, and learns the syntax only from examples.
_EXAMPLES = [
    (
        _tool("reserve_kayak", "Reserve a kayak.", lake="string", hours="integer"),
        "I want a kayak on Lake Bled for 3 hours.",
        '{"lake": "Lake Bled", "hours": 3}',
    ),
    (_tool("tune_piano", "Have a piano tuned.", pitch="number"), "Tune my piano to 442 Hz.", '{"pitch": 442.0}'),
]


def _asked(tools: list[dict[str, Any]], request: str) -> str:
    return "Tools:\n" + "\n".join(json.dumps(tool, ensure_ascii=False) for tool in tools) + f"\nRequest: {request}"


def _written(name: str, arguments: str) -> str:
    return f'<tool_call>\n{{"name": "{name}", "arguments": {arguments}}}\n</tool_call>'


def _chat(request: dict[str, Any]) -> list[dict[str, str]]:
    chat = [{"role": "system", "content": _INSTRUCTIONS}]
    for tool, words, arguments in _EXAMPLES:
        chat.append({"role": "user", "content": _asked([tool], words)})
        chat.append({"role": "assistant", "content": _written(tool["name"], arguments)})
    tools = [tool["function"] for tool in request.get("tools", [])]
    for message in request["messages"]:
        text = (message.get("content") or "") + "".join(
            _written(**call["function"]) for call in message.get("tool_calls", [])
        )
        if message["role"] == "user" and tools:
            text, tools = _asked(tools, text), []
        chat.append({"role": "user" if message["role"] == "tool" else message["role"], "content": text})
    return chat


class Model:
    def __init__(self, name: str) -> None:
        self._tokenizer = AutoTokenizer.from_pretrained(name)
        self._model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
        self._size = self._model.config.vocab_size
        vocabulary = xgrammar.TokenizerInfo.from_huggingface(self._tokenizer, vocab_size=self._size)
        self._compiler = xgrammar.GrammarCompiler(vocabulary, max_threads=1)
        self._last_prompt: list[int] = []
        self._cache = DynamicCache()

    @torch.inference_mode()
    def answer(self, request: dict[str, Any]) -> dict[str, Any]:
        text = self._tokenizer.apply_chat_template(_chat(request), tokenize=False, add_generation_prompt=True)
        prompt = self._tokenizer.encode(text)
        tokens, finish = self._generate(prompt, request)
        text = self._tokenizer.decode(tokens)
        calls = [
            {"id": f"call_{number}", "type": "function", "function": {"name": name, "arguments": arguments.strip()}}
            for number, (name, arguments) in enumerate(_CALL.findall(text))
        ]
        message = {"role": "assistant", "content": _CALL.sub("", text).strip(), "tool_calls": calls}
        usage = {"prompt_tokens": len(prompt), "completion_tokens": len(tokens)}
        return {"choices": [{"message": message, "finish_reason": finish}], "usage": usage}

    def _generate(self, prompt: list[int], request: dict[str, Any]) -> tuple[list[int], str]:
        tag, temperature = request.get("response_format"), request.get("temperature", 0)
        matcher = xgrammar.GrammarMatcher(self._compiler.compile_structural_tag(json.dumps(tag))) if tag else None
        mask = xgrammar.allocate_token_bitmask(1, self._size)
        torch.manual_seed(request.get("seed", 0))
        cache, last, tokens = self._read(prompt[:-1]), prompt[-1], []
        while len(tokens) < request.get("max_tokens", 256):
            logits = self._model(torch.tensor([[last]]), past_key_values=cache).logits[:, -1]
            if matcher:
                matcher.fill_next_token_bitmask(mask)
                xgrammar.apply_token_bitmask_inplace(logits, mask)
            last = int(torch.multinomial((logits / temperature).softmax(-1), 1) if temperature else logits.argmax())
            if last == self._tokenizer.eos_token_id:
                return tokens, "stop"
            if matcher:
                matcher.accept_token(last)
            tokens.append(last)
        return tokens, "length"

    def _read(self, prompt: list[int]) -> DynamicCache:
        """Only what differs from the last prompt is computed."""
        pairs = enumerate(zip(prompt, self._last_prompt, strict=False))
        shared = next((at for at, (new, old) in pairs if new != old), min(len(prompt), len(self._last_prompt)))
        if surplus := len(self._last_prompt) - shared:
            self._cache.crop(-surplus)
        if prompt[shared:]:
            self._model(torch.tensor([prompt[shared:]]), past_key_values=self._cache, logits_to_keep=1)
        self._last_prompt = prompt
        return copy.deepcopy(self._cache)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--port", type=int, default=8500)
    options = parser.parse_args()
    torch.set_num_threads(1)
    model = Model(options.model)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            try:
                status, reply = 200, model.answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            except (RuntimeError, ValueError, KeyError) as error:
                status, reply = 400, {"error": {"message": str(error)}}
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

    HTTPServer(("127.0.0.1", options.port), Handler).serve_forever()


if __name__ == "__main__":
    main()
