// mlir-opt, with the fuse dialect, passes and pipelines, and with our limits on its input.
#include "dialect/bytecode.h"
#include "dialect/glue.h"
#include "dialect/limits.h"
#include "pipeline/pass.h"

#include <llvm/Support/InitLLVM.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/ToolOutputFile.h>
#include <mlir/CAPI/IR.h>
#include <mlir/CAPI/Support.h>
#include <mlir/InitAllDialects.h>
#include <mlir/InitAllExtensions.h>
#include <mlir/InitAllPasses.h>
#include <mlir/Support/FileUtilities.h>
#include <mlir/Tools/mlir-opt/MlirOptMain.h>

static llvm::LogicalResult fail(const llvm::Twine &message) {
  llvm::errs() << message << "\n";
  return llvm::failure();
}

static llvm::LogicalResult checkNesting(const llvm::MemoryBuffer &input, mlir::DialectRegistry &registry) {
  std::string name = input.getBufferIdentifier().str();
  if (!isBytecode(wrap(input.getBuffer()))) {
    int line = 0;
    const char *excess = whyTooDeep(input.getBufferStart(), &line);
    return excess ? fail(name + ":" + llvm::Twine(line) + ": error: " + excess) : llvm::success();
  }
  // MlirOptMain reads it again, and reports any other fault.
  mlir::MLIRContext trial(registry, mlir::MLIRContext::Threading::DISABLED);
  trial.allowUnregisteredDialects();
  mlir::ScopedDiagnosticHandler quiet(&trial, [](mlir::Diagnostic &) { return llvm::success(); });
  const char *excess = nullptr;
  MlirOperation module = readBytecode(wrap(&trial), wrap(input.getBuffer()), name.c_str(), &excess);
  if (module.ptr) mlirOperationDestroy(module);
  return excess ? fail(name + ": error: " + excess) : llvm::success();
}

static llvm::LogicalResult run(int argc, char **argv, mlir::DialectRegistry &registry) {
  auto [inputName, outputName] =
      mlir::registerAndParseCLIOptions(argc, argv, "fuse-mlir optimizer driver\n", registry);
  auto config = mlir::MlirOptMainConfig::createFromCLOptions();
  if (config.shouldShowDialects() || config.shouldListPasses())
    return mlir::MlirOptMain(argc, argv, inputName, outputName, registry);
  llvm::InitLLVM crashHandlers(argc, argv);
  std::string problem;
  auto input = mlir::openInputFile(inputName, &problem);
  auto output = input ? mlir::openOutputFile(outputName, &problem) : nullptr;
  if (!output) return fail(problem);
  if (llvm::StringRef text = input->getBuffer(); text.consume_front("\xEF\xBB\xBF"))
    input = llvm::MemoryBuffer::getMemBufferCopy(text, input->getBufferIdentifier());
  if (failed(checkNesting(*input, registry))) return llvm::failure();
  if (failed(mlir::MlirOptMain(output->os(), std::move(input), registry, config))) return llvm::failure();
  output->keep();
  return llvm::success();
}

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  mlir::registerAllDialects(registry);
  mlir::registerAllExtensions(registry);
  glueRegisterDialect(wrap(&registry));
  mlir::registerAllPasses();
  registerFusePasses();
  return mlir::asMainReturnCode(run(argc, argv, registry));
}
