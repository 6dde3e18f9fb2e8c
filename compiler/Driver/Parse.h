#ifndef SMALLNN_COMPILER_DRIVER_PARSE_H
#define SMALLNN_COMPILER_DRIVER_PARSE_H

#include "compiler/Driver/Compile.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/Support/SourceMgr.h"

namespace smallnn {

/// A model's text. While it lives, it collects the context's errors, those of passes too.
///
///     SourceFile file(context, source);
///     OwningOpRef<ModuleOp> module = file.parse();
///     if (!module || failed(passes.run(*module)))
///       return file.errors();
class SourceFile {
public:
  /// The context needs the dialects of `registerDialects`.
  SourceFile(mlir::MLIRContext &context, Source source);
  SourceFile(const SourceFile &) = delete;
  SourceFile &operator=(const SourceFile &) = delete;

  /// Parses and verifies. Null on failure.
  mlir::OwningOpRef<mlir::ModuleOp> parse();

  /// Each as "file:line:column: error: message", then the line and a caret.
  const std::string &errors() const { return messages; }

private:
  mlir::Location locate(llvm::StringRef token);
  mlir::LogicalResult checkWord(llvm::StringRef word);
  mlir::LogicalResult checkText();
  void collect(const mlir::Diagnostic &error);
  void print(const mlir::Diagnostic &diagnostic, llvm::SourceMgr::DiagKind kind);

  mlir::MLIRContext &context;
  llvm::SourceMgr sources;
  llvm::StringRef name;
  llvm::StringRef text;
  std::string messages;
  int errorCount = 0;
  mlir::ScopedDiagnosticHandler handler;
};

} // namespace smallnn

#endif
