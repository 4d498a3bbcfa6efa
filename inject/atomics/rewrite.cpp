#include "atomics/rewrite.hpp"

#include <algorithm>

#include "atomics/shadow.hpp"
#include "demangled.hpp"

namespace ordito::atomics {
namespace {

using Role = Survey::Role;
using std::to_string;

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  for (std::size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size()))
    text.replace(at, from.size(), to);
  return text;
}

std::string text_of(const Statement& s) { return s.text + (s.kind == Statement::Kind::label ? ":\n" : "\n"); }

std::string head_of(const Function& kernel, std::string_view suffix, const std::vector<std::string>& parameters) {
  std::string text = kernel.linkage + ".entry " + kernel.name + std::string(suffix) + "(";
  for (const std::string& each : parameters) text += (&each == parameters.data() ? "\n" : ",\n") + each;
  return text + ")" + kernel.attributes + "\n";
}

/// The numbers that an add or an access moves.
struct Payload {
  explicit Payload(const Statement& s) : count(s.has("v2") ? 2 : s.has("v4") ? 4 : s.has("v8") ? 8 : 1) {
    for (const std::string& word : s.words) bytes = std::max(bytes, bytes_of_type(word));
    is_pair = s.has("f16x2") || s.has("bf16x2");
    type = s.has("f64") ? kDouble : s.has("f32") ? kFloat : s.has("bf16") || s.has("bf16x2") ? kBfloat : kHalf;
  }

  unsigned count;
  unsigned bytes = 0;  ///< Of each.
  bool is_pair;
  Type type;
};

/// Writes the body of a twin. An add's atomic returns long after it is issued, so what it lost is looked at only when
/// its registers are needed again, or when another thread could tell.
class TwinWriter {
 public:
  explicit TwinWriter(const Module& pieces) : pieces_(pieces) {}

  std::string write(const Function& kernel, const Survey& survey) {
    for (std::size_t i = 0; i < kernel.body.size(); ++i) {
      if (survey.roles[i] == Role::add) types_.insert(Payload(kernel.body[i]).type);
    }
    text_ =
        "{\n.reg .b64 ordito_address;\n.reg .b32 ordito_type, ordito_bytes;\n.reg .b16 ordito_half<2>;\n"
        ".reg .f32 ordito_float;\n.reg .f64 ordito_double;\n.reg .pred ordito_yes;\n";
    for (const Type type : types_) {
      text_ += replaced(
          ".reg .b64 ordito_place_N;\n.reg .f64 ordito_old_N, ordito_term_N;\n"
          "mov.f64 ordito_old_N, 0d0000000000000000;\nmov.f64 ordito_term_N, 0d0000000000000000;\n",
          "_N", set_of(type));
    }
    for (std::size_t i = 0; i < kernel.body.size(); ++i) write(kernel.body[i], survey.roles[i]);
    return text_ + "}\n";
  }

 private:
  /// Each type has registers for one add under way. More sets cost more in occupancy than they gain.
  static std::string set_of(Type type) { return "_" + to_string(type); }

  std::string new_label() { return "$ordito_" + to_string(labels_++); }

  /// Its registers and labels are its own within the braces.
  void paste(const char* piece, const std::string& set = "") {
    const std::string end = new_label();
    std::string body;
    for (const Statement& s : std::ranges::find(pieces_.functions, piece, &Function::name)->body)
      body += s.is("ret") ? (s.guard.empty() ? "" : "@" + s.guard) + " bra " + end + ";\n" : text_of(s);
    text_ += "{\n" + replaced(replaced(body, "_N", set), "$L_", end) + end + ":\n}\n";
  }

  void finish(Type type) {
    text_ += "mov.b32 ordito_type, " + to_string(type) + ";\n";
    paste("ordito_finish", set_of(type));
  }

  void finish_all() {
    for (const Type type : types_) finish(type);
  }

  void write(const Statement& s, Role role) {
    if (role == Role::none) {
      text_ += text_of(s);
      return;
    }
    const std::string end = new_label();
    if (!s.guard.empty())
      text_ += "@" + (s.guard[0] == '!' ? s.guard.substr(1) : "!" + s.guard) + " bra " + end + ";\n";
    if (role == Role::meeting) {
      finish_all();
    } else {
      const std::string address = s.address();
      const std::size_t sign = std::min(address.find_first_of("+-"), address.size());
      text_ += "mov.u64 ordito_address, " + address.substr(0, sign) + ";\n";
      if (sign < address.size())
        text_ +=
            "add.s64 ordito_address, ordito_address, " + address.substr(sign + (address[sign] == '+' ? 1 : 0)) + ";\n";
      role == Role::add ? write_add(s, end) : write_check(s, role, end);
    }
    text_ += end + ":\n" + (role == Role::add ? "" : text_of(s));
  }

  void write_check(const Statement& s, Role role, const std::string& end) {
    const Payload payload(s);
    paste(role == Role::access ? "ordito_look" : "ordito_look_anew");
    text_ += "@!ordito_yes bra " + end + ";\n";
    finish_all();
    text_ += "mov.b32 ordito_bytes, " + to_string(payload.count * payload.bytes) + ";\n";
    paste("ordito_move");
  }

  void write_add(const Statement& s, const std::string& end) {
    if (!s.has("global")) {
      const std::string global = new_label();
      text_ += "isspacep.global ordito_yes, ordito_address;\n@ordito_yes bra " + global + ";\n" + text_of(s) + "bra " +
               end + ";\n" + global + ":\n";
    }
    const Payload payload(s);
    std::string values = s.operands.at(s.is("atom") ? 2 : 1) + ",";
    std::erase_if(values, [](char c) { return c == '{' || c == '}'; });
    for (std::size_t at = 0; at < values.size(); at = values.find(',', at) + 1) {
      const std::string value = values.substr(at, values.find(',', at) - at);
      if (payload.type >= kFloat) {
        write_term(payload.type,
                   (payload.type == kFloat ? "mov.f32 ordito_float, " : "mov.f64 ordito_double, ") + value);
        continue;
      }
      text_ += (payload.is_pair ? "mov.b32 {ordito_half0, ordito_half1}, " : "mov.b16 ordito_half0, ") + value + ";\n";
      for (int k = 0; k < (payload.is_pair ? 2 : 1); ++k) {
        const std::string half = "ordito_half" + to_string(k);
        write_term(payload.type, payload.type == kHalf ? "cvt.f32.f16 ordito_float, " + half
                                                       : "mov.b32 ordito_float, {0, " + half + "}");
      }
    }
  }

  /// Leaves the address at the next word.
  void write_term(Type type, const std::string& load) {
    finish(type);
    text_ += load + ";\n";
    paste(type == kDouble ? "ordito_add_double" : "ordito_add_float", set_of(type));
    text_ += "add.s64 ordito_address, ordito_address, " + to_string(1 << size_bits(type)) + ";\n";
  }

  const Module& pieces_;
  std::set<Type> types_;
  std::string text_;
  std::size_t labels_ = 0;
};

/// A kernel that has a twin runs only if it was launched in a way that the library does not see. It says so, once.
std::string with_notice(const Function& kernel, const std::string& number) {
  std::string variables = ".global .u32 ordito_said_N;\n.global .b8 $str$ordito_N[] = {";
  for (const char c :
       "ordito: the adds of " + replaced(inject::demangled(kernel.name), "%", "%%") +
           " are not exact here; launch it with <<<>>> or cudaLaunchKernel from the file that defines it\n")
    variables += to_string(static_cast<unsigned char>(c)) + ", ";
  std::string text = replaced(variables + "0};\n", "_N", number) + head_of(kernel, "", kernel.parameters) +
                     replaced(R"({
{
.reg .b32 ordito_r<2>;
.reg .b64 ordito_text;
.reg .pred ordito_no;
.param .b64 ordito_format;
.param .b64 ordito_values;
.param .b32 ordito_status;
mov.u32 ordito_r0, %tid.x;
mov.u32 ordito_r1, %ctaid.x;
or.b32 ordito_r0, ordito_r0, ordito_r1;
setp.ne.u32 ordito_no, ordito_r0, 0;
@ordito_no bra $ordito_said;
atom.global.exch.b32 ordito_r0, [ordito_said_N], 1;
setp.ne.u32 ordito_no, ordito_r0, 0;
@ordito_no bra $ordito_said;
cvta.global.u64 ordito_text, $str$ordito_N;
st.param.b64 [ordito_format], ordito_text;
st.param.b64 [ordito_values], 0;
call (ordito_status), vprintf, (ordito_format, ordito_values);
$ordito_said:
}
)",
                              "_N", number);
  for (const Statement& s : kernel.body) text += text_of(s);
  return text + "}\n";
}

std::string twins_of(const Function& kernel, const Survey& survey, const Module& pieces) {
  std::vector<std::string> parameters = kernel.parameters;
  parameters.push_back(".param .align 8 .b8 ordito_argument[" + to_string(sizeof(TwinArgument)) + "]");
  const std::string body = TwinWriter(pieces).write(kernel, survey);
  const auto has = [&](const char* word) { return kernel.attributes.find(word) != std::string::npos; };
  std::string text = head_of(kernel, kTwin, parameters) + body;
  if (has("maxnreg") || has("minnctapersm")) return text;  // Its author has chosen the registers.
  return text + head_of(kernel, kLeanTwin, parameters) + ".maxnreg " + to_string(kLeanRegisters) + "\n" + body;
}

bool checks_accesses(const Survey& survey) {
  return std::ranges::any_of(survey.roles,
                             [](Role role) { return role == Role::access || role == Role::fresh_access; });
}

std::string helpers_of(const Module& pieces, const Module& module) {
  std::string text;
  if (module.text.find(") vprintf") == std::string::npos)
    text = ".extern .func (.param .b32 status) vprintf(.param .b64 format, .param .b64 values);\n";
  for (const Function& helper : pieces.functions) {
    const std::size_t begin = helper.begin + helper.linkage.size();
    if (!helper.is_kernel) text += pieces.text.substr(begin, helper.end - begin) + "\n";
  }
  return text;
}

}  // namespace

Rewritten rewrite(std::string_view ptx, const std::function<std::string_view(int target, bool is_direct)>& pieces_for) {
  const Module module = read_ptx(ptx);
  // Only the helper of the checks has so many registers that calls through a pointer pay.
  const Module pieces = read_ptx(pieces_for(module.target, true));
  const Module indirect = read_ptx(pieces_for(module.target, false));
  Rewritten result;
  std::size_t copied = 0;
  for (const Function& kernel : module.functions) {
    Survey found = kernel.is_kernel ? survey(module, kernel) : Survey{};
    if (!found.roles.empty()) {
      result.ptx += module.text.substr(copied, kernel.begin - copied) + (copied == 0 ? helpers_of(pieces, module) : "");
      result.ptx += with_notice(kernel, "_" + to_string(result.kernels.size())) +
                    twins_of(kernel, found, checks_accesses(found) ? indirect : pieces);
      copied = kernel.end;
    }
    if (!found.roles.empty() || !found.notes.empty())
      result.kernels.push_back({kernel.name, kernel.parameters.size(), std::move(found)});
  }
  result.ptx = copied == 0 ? std::string(ptx) : result.ptx + module.text.substr(copied);
  return result;
}

}  // namespace ordito::atomics
