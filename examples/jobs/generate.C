// Synthetic events: a tree with each event's number and a random energy.
void generate(const char *output, int start, int count)
{
   TFile file(output, "RECREATE");
   TTree tree("events", "synthetic events");
   int event;
   double energy;
   tree.Branch("event", &event);
   tree.Branch("energy", &energy);
   TRandom3 random(start + 1);
   for (event = start; event < start + count; event++) {
      energy = random.Exp(1.0);
      tree.Fill();
   }
   file.Write();
}
