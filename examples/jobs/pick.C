// Copies those events of a range that pass a cut.
void pick(const char *input, const char *output, int start, int count, const char *cut)
{
   TFile from(input);
   TFile to(output, "RECREATE");
   from.Get<TTree>("events")->CopyTree(cut, "", count, start);
   to.Write();
}
