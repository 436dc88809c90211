#include "ir/attributes.h"

#include "core/lru_cache.h"
#include "core/text.h"
#include "tindra/json.h"

namespace tindra::ir {

void Fields::number(std::string_view name, int64_t value) {
  purpose_ == Purpose::Key ? append_bytes(out_, value) : json(name, value);
}

void Fields::numbers(std::string_view name, const std::vector<int64_t>& values) {
  if (purpose_ == Purpose::Json) return json(name, values);
  if (purpose_ == Purpose::Text) return text(name, cat(values));
  append_bytes(out_, static_cast<std::uint32_t>(values.size()));
  for (const int64_t value : values) append_bytes(out_, value);
}

void Fields::real(std::string_view name, double value) {
  purpose_ == Purpose::Key ? append_bytes(out_, value) : json(name, value);
}

void Fields::text(std::string_view name, std::string_view value) {
  if (purpose_ == Purpose::Key) {
    out_.append(value).push_back('\0');
  } else if (!value.empty()) {
    purpose_ == Purpose::Json ? json(name, std::string(value))
                              : void(out_ += cat(" ", name, "=", value));
  }
}

void Fields::json(std::string_view name, const Json& value) {
  if (purpose_ != Purpose::Json) return text(name, value.dump());
  out_ += cat(", ", json_string(name), ": ", value.dump());
}

void Fields::local(std::string_view name, int64_t value) {
  if (purpose_ == Purpose::Key) number(name, value);
}

void Attributes::append_to(std::string& out, Fields::Purpose purpose) const {
  Fields fields(out, purpose);
  if (describe_) (*describe_)(value_.get(), fields);
}

bool Attributes::operator==(const Attributes& other) const {
  std::string own, others;
  append_to(own, Fields::Purpose::Key);
  other.append_to(others, Fields::Purpose::Key);
  return describe_ == other.describe_ && own == others;
}

void Attributes::refuse() { fail<Error>("a node's attributes are of another type than expected"); }

void IndexCheck::describe(Fields& fields) const {
  fields.number("low", low);
  fields.number("size", size);
  fields.local("operation", operation);
}

void Slicing::describe(Fields& fields) const {
  fields.numbers("starts", starts);
  fields.numbers("steps", steps);
}

}  // namespace tindra::ir
