//! The `cel` crate's parser, behind limits on length and depth.

use std::fmt::Display;

use cel::parser::PrattParser;
use cel::parser::pratt_parser::{Lexer, TokenKind};
use cel::{IdedExpr, ParseErrors};

const MOST_CHARACTERS: usize = 100_000;
const MOST_DEPTH: u16 = 250;

pub fn parse(source: &str) -> Result<IdedExpr, String> {
    let length = source.chars().count();
    if length > MOST_CHARACTERS {
        return Err(unplaced(format_args!(
            "expression code point size exceeds limit: size: {length}, limit {MOST_CHARACTERS}"
        )));
    }
    if depth_bound(source) > MOST_DEPTH.into() {
        return Err(unplaced(format_args!("expression recursion limit exceeded: {MOST_DEPTH}")));
    }
    run_parser(source).map_err(|failure| match failure.errors.first() {
        Some(error) => {
            let message =
                format!("Syntax error: {}", error.msg.trim_start_matches("Syntax error: "));
            placed(source, error.pos.0 as usize, error.pos.1 as usize, &message)
        }
        None => unplaced("Syntax error"),
    })
}

fn run_parser(source: &str) -> Result<IdedExpr, ParseErrors> {
    PrattParser::new().enable_optional_syntax(true).max_recursion_depth(MOST_DEPTH).parse(source)
}

/// Shows `message` under the node `id` of what [`parse`] returned for `source`.
pub fn point_at(source: &str, id: u64, message: &str) -> String {
    // The parser hands out its positions only with a syntax error, so this gives it one.
    let failure = run_parser(&format!("{source}\n)")).err();
    let positions = failure.and_then(|it| it.errors.into_iter().find_map(|it| it.source_info));
    let offset = positions.and_then(|positions| positions.offset_for(id));
    let Some(before) = offset.and_then(|(start, _)| source.get(..start as usize)) else {
        return unplaced(message);
    };
    let column = before.chars().rev().take_while(|letter| *letter != '\n').count() + 1;
    placed(source, before.matches('\n').count() + 1, column, message)
}

fn placed(source: &str, line: usize, column: usize, message: &str) -> String {
    let Some(text) = source.lines().nth(line.wrapping_sub(1)) else { return unplaced(message) };
    let dots = ".".repeat(column.saturating_sub(1).min(text.len()));
    format!("ERROR: <input>:{line}:{column}: {message}\n | {text}\n | {dots}^")
}

fn unplaced(message: impl Display) -> String {
    format!("ERROR: <input>:-1:0: {message}")
}

/// The tokens seen so far between one pair of brackets.
#[derive(Default)]
struct Level {
    conditionals: usize,
    /// `&&` and `||`, whose chains the parser balances.
    junctions: usize,
    operators: usize,
    operand: usize,
    deepest_operand: usize,
    deepest_term: usize,
    deepest_item: usize,
}

impl Level {
    fn end_operand(&mut self) {
        self.deepest_operand = self.deepest_operand.max(std::mem::take(&mut self.operand));
    }

    fn end_term(&mut self) {
        self.end_operand();
        self.deepest_term = self.deepest_term.max(self.operators + self.deepest_operand);
        (self.operators, self.deepest_operand) = (0, 0);
    }

    /// Returns the depth of the deepest item so far.
    fn end_item(&mut self) -> usize {
        self.end_term();
        let balanced = (self.junctions + 1).next_power_of_two().ilog2() as usize;
        let deepest_item = self.deepest_item.max(self.conditionals + balanced + self.deepest_term);
        *self = Self { deepest_item, ..Self::default() };
        deepest_item
    }
}

/// About how deep the tree of `source` is. The parser limits only brackets, so a long chain of
/// operators would overflow the stack when its tree is walked or dropped.
fn depth_bound(source: &str) -> usize {
    use TokenKind::*;
    let (mut lexer, mut level, mut outer) = (Lexer::new(source), Level::default(), Vec::new());
    let mut previous = TokEnd;
    loop {
        let token = lexer.lex();
        match token.kind {
            TokWhitespace | TokComment => continue,
            TokLeftParen | TokLeftBracket | TokLeftBrace => outer.push(std::mem::take(&mut level)),
            TokRightParen | TokRightBracket | TokRightBrace | TokEnd => {
                let inner = level.end_item();
                match outer.pop() {
                    Some(enclosing) => level = enclosing,
                    None if token.kind == TokEnd => return inner,
                    None => {}
                }
                // A method's dot has been counted already.
                let step = usize::from(token.kind != TokRightParen || level.operand == 0);
                level.operand = level.operand.max(inner + 1) + step * level.operand.min(1);
            }
            TokDot => level.operand += 1,
            TokComma => drop(level.end_item()),
            TokQuestion if previous == TokDot => {}
            TokQuestion | TokColon | TokLogicalAnd | TokLogicalOr => {
                level.end_term();
                level.conditionals += usize::from(token.kind == TokQuestion);
                level.junctions += usize::from(matches!(token.kind, TokLogicalAnd | TokLogicalOr));
            }
            TokNull | TokFalse | TokTrue | TokReservedWord | TokInt | TokUint | TokFloat
            | TokString | TokBytes | TokIdent => {}
            _ => {
                level.end_operand();
                level.operators += 1;
            }
        }
        previous = token.kind;
    }
}
