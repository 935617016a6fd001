// Gives passes written in C a name, options and a place in MLIR's registry.
#include "pipeline/pass.h"

#include <llvm/TargetParser/AArch64TargetParser.h>
#include <llvm/TargetParser/X86TargetParser.h>
#include <mlir/CAPI/IR.h>
#include <mlir/CAPI/Support.h>
#include <mlir/IR/BuiltinOps.h>
#include <mlir/Interfaces/SideEffectInterfaces.h>
#include <mlir/Pass/Pass.h>
#include <mlir/Pass/PassManager.h>
#include <mlir/Pass/PassRegistry.h>

#include <deque>

namespace {

/// The options of a C descriptor, declared on a pass or on a pipeline's option set.
template <typename Option> struct Options {
  template <typename Owner> Options(Owner &owner, const PassOption *declared) {
    for (int i = 0; i < MAX_PASS_OPTIONS && declared[i].name; i++)
      options.emplace_back(owner, declared[i].name, llvm::cl::desc(declared[i].summary),
                           llvm::cl::init(std::string(declared[i].byDefault)));
  }

  std::vector<const char *> values() const {
    std::vector<const char *> result;
    result.reserve(options.size());
    for (const Option &option : options) result.push_back(option.c_str());
    return result;
  }

  std::deque<Option> options;
};

class CPass : public mlir::OperationPass<mlir::ModuleOp> {
public:
  explicit CPass(const ::PassInfo *info)
      : OperationPass(mlir::TypeID::getFromOpaquePointer(info)), info(info), options(*this, info->options) {}

  llvm::StringRef getName() const override { return info->name; }
  llvm::StringRef getArgument() const override { return info->name; }
  llvm::StringRef getDescription() const override { return info->summary; }
  void getDependentDialects(mlir::DialectRegistry &registry) const override {
    addPassDialects(wrap(&registry));
  }

protected:
  std::unique_ptr<mlir::Pass> clonePass() const override { return std::make_unique<CPass>(info); }

  void runOnOperation() override {
    if (!runPass(info, options.values().data(), wrap(getOperation().getOperation()))) signalPassFailure();
  }

private:
  const ::PassInfo *info;
  Options<Option<std::string>> options;
};

struct PipelineOptions : mlir::detail::PassOptions {
  explicit PipelineOptions(const PipelineInfo *info) : options(*this, info->options) {}
  Options<Option<std::string>> options;
};

void appendTo(MlirStringRef piece, void *text) {
  static_cast<std::string *>(text)->append(piece.data, piece.length);
}

} // namespace

void glueRegisterPass(const PassInfo *info) {
  mlir::registerPass([info] { return std::make_unique<CPass>(info); });
}

void glueRegisterPipeline(const PipelineInfo *info) {
  auto add = [info](mlir::OpPassManager &manager, llvm::StringRef given,
                    llvm::function_ref<llvm::LogicalResult(const llvm::Twine &)> fail) {
    PipelineOptions parsed(info);
    std::string text, errors;
    llvm::raw_string_ostream errorStream(errors);
    if (failed(parsed.parseFromString(given, errorStream))) return fail(errors);
    if (const char *problem = info->describe(parsed.options.values().data(), appendTo, &text))
      return fail(problem);
    return failed(mlir::parsePassPipeline(text, manager, errorStream)) ? fail(errors) : llvm::success();
  };
  mlir::registerPassPipeline(info->name, info->summary, add,
                             [info](auto showOptions) { showOptions(PipelineOptions(info)); });
}

bool glueIsPure(MlirOperation op) { return mlir::isMemoryEffectFree(unwrap(op)); }

bool glueX86Features(const char *cpu, MlirStringCallback write, void *data) {
  if (llvm::X86::parseArchX86(cpu, true) == llvm::X86::CK_None) return false;
  llvm::SmallVector<llvm::StringRef> features;
  llvm::X86::getFeaturesForCPU(cpu, features);
  llvm::StringMap<bool> implied;
  for (llvm::StringRef feature : features) llvm::X86::updateImpliedFeatures(feature, true, implied);
  for (const auto &entry : implied)
    if (!llvm::is_contained(features, entry.getKey())) features.push_back(entry.getKey());
  for (llvm::StringRef feature : features) write(wrap(llvm::StringRef(("+" + feature + ",").str())), data);
  return true;
}

bool glueArmFeatures(const char *cpu, MlirStringCallback write, void *data) {
  std::optional<llvm::AArch64::CpuInfo> info = llvm::AArch64::parseCpu(cpu);
  std::vector<llvm::StringRef> features;
  if (!info || !llvm::AArch64::getExtensionFeatures(info->getImpliedExtensions(), features)) return false;
  for (llvm::StringRef feature : features) write(wrap(llvm::StringRef((feature + ",").str())), data);
  return true;
}
