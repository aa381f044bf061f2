//! The words that the language, CUDA or the compilers reserve.

use super::ast::Flags;

pub fn is_type_keyword(word: &str) -> bool {
    matches!(
        word,
        "void"
            | "bool"
            | "_Bool"
            | "char"
            | "wchar_t"
            | "char8_t"
            | "char16_t"
            | "char32_t"
            | "short"
            | "int"
            | "long"
            | "signed"
            | "unsigned"
            | "float"
            | "double"
            | "auto"
    )
}

pub fn is_class_key(word: &str) -> bool {
    matches!(word, "struct" | "class" | "union" | "enum")
}

pub fn is_cv_qualifier(word: &str) -> bool {
    matches!(word, "const" | "volatile")
}

pub fn is_cast(word: &str) -> bool {
    matches!(word, "static_cast" | "const_cast" | "reinterpret_cast" | "dynamic_cast")
}

pub fn is_asm(word: &str) -> bool {
    matches!(word, "asm" | "__asm" | "__asm__")
}

pub fn is_decltype(word: &str) -> bool {
    matches!(word, "decltype" | "__decltype" | "typeof" | "__typeof" | "__typeof__")
}

/// It can only start a statement.
pub fn starts_statement(word: &str) -> bool {
    matches!(
        word,
        "if" | "for" | "while" | "do" | "switch" | "return" | "break" | "continue" | "goto" | "try"
    ) || is_asm(word)
}

/// A specifier that says nothing of a type, with what it does say.
pub fn specifier(word: &str) -> Option<Flags> {
    Some(match word {
        "__global__" => Flags::GLOBAL,
        "__device__" => Flags::DEVICE,
        "__host__" => Flags::HOST,
        "__shared__" => Flags::SHARED,
        "__constant__" => Flags::CONSTANT,
        "__managed__" => Flags::MANAGED,
        "static" | "thread_local" | "__thread" => Flags::STATIC,
        "extern" => Flags::EXTERN,
        "inline" | "__inline" | "__inline__" | "__forceinline" | "__forceinline__" => Flags::INLINE,
        "constexpr" | "consteval" => Flags::CONSTEXPR,
        "virtual" => Flags::VIRTUAL,
        "explicit" => Flags::EXPLICIT,
        "friend" => Flags::FRIEND,
        "mutable" => Flags::MUTABLE,
        "_Noreturn" => Flags::NO_RETURN,
        "constinit" | "register" | "__noinline__" | "__restrict" | "__restrict__"
        | "__grid_constant__" | "__extension__" | "__stdcall" | "__cdecl" | "__volatile__"
        | "__inline_hint__" => Flags::empty(),
        _ => return None,
    })
}

/// It is followed by parentheses that say nothing of a type.
pub fn is_attribute(word: &str) -> bool {
    matches!(
        word,
        "__attribute__"
            | "__attribute"
            | "__declspec"
            | "_Pragma"
            | "__pragma"
            | "alignas"
            | "_Alignas"
            | "__align__"
            | "__builtin_align__"
            | "__launch_bounds__"
            | "__cluster_dims__"
            | "__maxnreg__"
            | "__block_size__"
            | "static_assert"
            | "_Static_assert"
    )
}

pub fn is_keyword(word: &str) -> bool {
    is_type_keyword(word)
        || is_class_key(word)
        || is_cv_qualifier(word)
        || is_cast(word)
        || is_decltype(word)
        || starts_statement(word)
        || is_attribute(word)
        || specifier(word).is_some()
        || crate::preprocess::alternative_token(word).is_some()
        || matches!(
            word,
            "else"
                | "case"
                | "default"
                | "catch"
                | "throw"
                | "new"
                | "delete"
                | "this"
                | "true"
                | "false"
                | "nullptr"
                | "sizeof"
                | "alignof"
                | "__alignof"
                | "__alignof__"
                | "typeid"
                | "noexcept"
                | "operator"
                | "template"
                | "typename"
                | "typedef"
                | "using"
                | "namespace"
                | "public"
                | "protected"
                | "private"
                | "concept"
                | "requires"
        )
}
