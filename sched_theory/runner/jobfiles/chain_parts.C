// Writes, for each tree of the first part, a TChain over all the parts (one path a line).
void chain_parts(const char *output, const char *lines)
{
   std::vector<std::string> parts;
   std::istringstream stream(lines);
   for (std::string part; std::getline(stream, part);)
      parts.push_back(part);

   TFile first(parts[0].c_str());
   if (first.IsZombie())
      gSystem->Exit(1);
   std::set<std::string> trees;
   for (auto key : TRangeDynCast<TKey>(first.GetListOfKeys())) {
      TClass *type = TClass::GetClass(key->GetClassName());
      if (type && type->InheritsFrom(TTree::Class()))
         trees.insert(key->GetName());
   }
   if (trees.empty()) {
      Error("chain_parts", "%s holds no tree to chain", parts[0].c_str());
      gSystem->Exit(1);
   }

   TFile chains(output, "RECREATE");
   for (const auto &tree : trees) {
      TChain chain(tree.c_str());
      for (const auto &part : parts)
         if (!chain.AddFile(part.c_str(), 0))
            gSystem->Exit(1);
      chains.WriteTObject(&chain);
   }
}
